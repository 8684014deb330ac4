# promtool test rules alerts.test.yml
rule_files:
- alerts.yml
tests:
- name: LikewiseDown fires
  interval: 1m
  input_series:
  - series: up{job="likewise"}
    values: '0x30'
  alert_rule_test:
  - eval_time: 25m
    alertname: LikewiseDown
    exp_alerts:
    - exp_labels:
        job: likewise
        severity: page
      exp_annotations:
        summary: The server does not answer.
- name: LikewiseDown stays quiet
  interval: 1m
  input_series:
  - series: up{job="likewise"}
    values: 1x30
  alert_rule_test:
  - eval_time: 25m
    alertname: LikewiseDown
    exp_alerts: []
- name: LikewiseFailingCalls fires
  interval: 1m
  input_series:
  - series: likewise_calls_total{status="INTERNAL"}
    values: 0+1x30
  alert_rule_test:
  - eval_time: 25m
    alertname: LikewiseFailingCalls
    exp_alerts:
    - exp_labels:
        severity: page
      exp_annotations:
        summary: Calls fail inside the server.
- name: LikewiseFailingCalls stays quiet
  interval: 1m
  input_series:
  - series: likewise_calls_total{status="NOT_FOUND"}
    values: 0+9x30
  alert_rule_test:
  - eval_time: 25m
    alertname: LikewiseFailingCalls
    exp_alerts: []
- name: LikewiseStoreFailing fires
  interval: 1m
  input_series:
  - series: likewise_store_failures_total
    values: 0+1x30
  alert_rule_test:
  - eval_time: 25m
    alertname: LikewiseStoreFailing
    exp_alerts:
    - exp_labels:
        severity: page
      exp_annotations:
        summary: The store refuses writes.
- name: LikewiseStoreFailing stays quiet
  interval: 1m
  input_series:
  - series: likewise_store_failures_total
    values: 3x30
  alert_rule_test:
  - eval_time: 25m
    alertname: LikewiseStoreFailing
    exp_alerts: []
- name: LikewiseRefusingCalls fires
  interval: 1m
  input_series:
  - series: likewise_calls_total{status="RESOURCE_EXHAUSTED"}
    values: 0+10x30
  - series: likewise_calls_total{status="OK"}
    values: 0+90x30
  alert_rule_test:
  - eval_time: 25m
    alertname: LikewiseRefusingCalls
    exp_alerts:
    - exp_labels:
        severity: ticket
      exp_annotations:
        summary: Over 5% of calls meet a limit.
- name: LikewiseRefusingCalls stays quiet
  interval: 1m
  input_series:
  - series: likewise_calls_total{status="RESOURCE_EXHAUSTED"}
    values: 0+1x30
  - series: likewise_calls_total{status="OK"}
    values: 0+99x30
  alert_rule_test:
  - eval_time: 25m
    alertname: LikewiseRefusingCalls
    exp_alerts: []
- name: LikewiseSlowQueries fires
  interval: 1m
  input_series:
  - series: likewise_call_duration_seconds_bucket{method="Retrieve",le="0.25"}
    values: 0+90x30
  - series: likewise_call_duration_seconds_bucket{method="Retrieve",le="1.0"}
    values: 0+100x30
  - series: likewise_call_duration_seconds_bucket{method="Retrieve",le="+Inf"}
    values: 0+100x30
  alert_rule_test:
  - eval_time: 25m
    alertname: LikewiseSlowQueries
    exp_alerts:
    - exp_labels:
        severity: ticket
      exp_annotations:
        summary: One query in 100 takes over 250 ms.
- name: LikewiseSlowQueries stays quiet
  interval: 1m
  input_series:
  - series: likewise_call_duration_seconds_bucket{method="Retrieve",le="0.25"}
    values: 0+100x30
  - series: likewise_call_duration_seconds_bucket{method="Retrieve",le="1.0"}
    values: 0+100x30
  - series: likewise_call_duration_seconds_bucket{method="Retrieve",le="+Inf"}
    values: 0+100x30
  alert_rule_test:
  - eval_time: 25m
    alertname: LikewiseSlowQueries
    exp_alerts: []
- name: LikewiseMemoryNearLimit fires
  interval: 1m
  input_series:
  - series: process_resident_memory_bytes
    values: 95x30
  - series: likewise_memory_limit_bytes
    values: 100x30
  alert_rule_test:
  - eval_time: 25m
    alertname: LikewiseMemoryNearLimit
    exp_alerts:
    - exp_labels:
        severity: ticket
      exp_annotations:
        summary: Writes will soon be refused for lack of memory.
- name: LikewiseMemoryNearLimit stays quiet
  interval: 1m
  input_series:
  - series: process_resident_memory_bytes
    values: 50x30
  - series: likewise_memory_limit_bytes
    values: 100x30
  alert_rule_test:
  - eval_time: 25m
    alertname: LikewiseMemoryNearLimit
    exp_alerts: []
- name: LikewiseTrainingFails fires
  interval: 1m
  input_series:
  - series: likewise_trainings_total{result="failed"}
    values: 0+1x30
  alert_rule_test:
  - eval_time: 25m
    alertname: LikewiseTrainingFails
    exp_alerts:
    - exp_labels:
        result: failed
        severity: ticket
      exp_annotations:
        summary: Training keeps failing, so feedback has no effect.
- name: LikewiseTrainingFails stays quiet
  interval: 1m
  input_series:
  - series: likewise_trainings_total{result="accepted"}
    values: 0+1x30
  alert_rule_test:
  - eval_time: 25m
    alertname: LikewiseTrainingFails
    exp_alerts: []
- name: LikewiseFeedbackDisagrees fires
  interval: 1m
  input_series:
  - series: likewise_agreed_answers_total{case_base="cars"}
    values: 0+2x30
  - series: likewise_checked_answers_total{case_base="cars"}
    values: 0+10x30
  alert_rule_test:
  - eval_time: 25m
    alertname: LikewiseFeedbackDisagrees
    exp_alerts:
    - exp_labels:
        case_base: cars
        severity: ticket
      exp_annotations:
        summary: New feedback mostly contradicts the live model.
- name: LikewiseFeedbackDisagrees stays quiet
  interval: 1m
  input_series:
  - series: likewise_agreed_answers_total{case_base="cars"}
    values: 0+5x30
  - series: likewise_checked_answers_total{case_base="cars"}
    values: 0+10x30
  alert_rule_test:
  - eval_time: 25m
    alertname: LikewiseFeedbackDisagrees
    exp_alerts: []
- name: LikewiseTokensBroken fires
  interval: 1m
  input_series:
  - series: likewise_tokens_broken
    values: 1x30
  alert_rule_test:
  - eval_time: 25m
    alertname: LikewiseTokensBroken
    exp_alerts:
    - exp_labels:
        severity: ticket
      exp_annotations:
        summary: The tokens file cannot be used, so an edit to it has not taken effect.
- name: LikewiseTokensBroken stays quiet
  interval: 1m
  input_series:
  - series: likewise_tokens_broken
    values: '0x30'
  alert_rule_test:
  - eval_time: 25m
    alertname: LikewiseTokensBroken
    exp_alerts: []
- name: LikewiseDatabaseLost fires
  interval: 1m
  input_series:
  - series: likewise_store_lost
    values: '1x30'
  alert_rule_test:
  - eval_time: 25m
    alertname: LikewiseDatabaseLost
    exp_alerts:
    - exp_labels:
        severity: page
      exp_annotations:
        summary: The database cannot be reached, so writes fail.
- name: LikewiseDatabaseLost stays quiet
  interval: 1m
  input_series:
  - series: likewise_store_lost
    values: '0x30'
  alert_rule_test:
  - eval_time: 25m
    alertname: LikewiseDatabaseLost
    exp_alerts: []
- name: LikewiseReplicaLags fires
  interval: 1m
  input_series:
  - series: likewise_lag_seconds
    values: '0+60x30'
  alert_rule_test:
  - eval_time: 25m
    alertname: LikewiseReplicaLags
    exp_alerts:
    - exp_labels:
        severity: page
      exp_annotations:
        summary: A replica serves old answers.
- name: LikewiseReplicaLags stays quiet
  interval: 1m
  input_series:
  - series: likewise_lag_seconds
    values: '2x30'
  alert_rule_test:
  - eval_time: 25m
    alertname: LikewiseReplicaLags
    exp_alerts: []
- name: LikewiseWorkersDie fires
  interval: 1m
  input_series:
  - series: likewise_worker_restarts_total
    values: '0+1x30'
  alert_rule_test:
  - eval_time: 25m
    alertname: LikewiseWorkersDie
    exp_alerts:
    - exp_labels:
        severity: ticket
      exp_annotations:
        summary: Workers keep dying.
- name: LikewiseWorkersDie stays quiet
  interval: 1m
  input_series:
  - series: likewise_worker_restarts_total
    values: '5x30'
  alert_rule_test:
  - eval_time: 25m
    alertname: LikewiseWorkersDie
    exp_alerts: []
- name: LikewiseLiveErrorHigh fires
  interval: 1m
  input_series:
  - series: likewise_live_error_high{case_base="cars"}
    values: '1x30'
  alert_rule_test:
  - eval_time: 25m
    alertname: LikewiseLiveErrorHigh
    exp_alerts:
    - exp_labels:
        severity: ticket
        case_base: cars
      exp_annotations:
        summary: New cases are predicted clearly worse than expected.
- name: LikewiseLiveErrorHigh stays quiet
  interval: 1m
  input_series:
  - series: likewise_live_error_high{case_base="cars"}
    values: '0x30'
  alert_rule_test:
  - eval_time: 25m
    alertname: LikewiseLiveErrorHigh
    exp_alerts: []
- name: LikewiseNovelQueries fires
  interval: 1m
  input_series:
  - series: likewise_watched_queries_total{case_base="cars"}
    values: '0+20x30'
  - series: likewise_novel_queries_total{case_base="cars"}
    values: '0+15x30'
  alert_rule_test:
  - eval_time: 25m
    alertname: LikewiseNovelQueries
    exp_alerts:
    - exp_labels:
        severity: ticket
        case_base: cars
      exp_annotations:
        summary: Most queries are unlike any case.
- name: LikewiseNovelQueries stays quiet
  interval: 1m
  input_series:
  - series: likewise_watched_queries_total{case_base="cars"}
    values: '0+20x30'
  - series: likewise_novel_queries_total{case_base="cars"}
    values: '0+1x30'
  alert_rule_test:
  - eval_time: 25m
    alertname: LikewiseNovelQueries
    exp_alerts: []
- name: LikewiseUnknownCategories fires
  interval: 1m
  input_series:
  - series: likewise_watched_queries_total{case_base="cars"}
    values: '0+20x30'
  - series: likewise_unknown_category_queries_total{case_base="cars"}
    values: '0+15x30'
  alert_rule_test:
  - eval_time: 25m
    alertname: LikewiseUnknownCategories
    exp_alerts:
    - exp_labels:
        severity: ticket
        case_base: cars
      exp_annotations:
        summary: Many queries have a category that no case has.
- name: LikewiseUnknownCategories stays quiet
  interval: 1m
  input_series:
  - series: likewise_watched_queries_total{case_base="cars"}
    values: '0+20x30'
  - series: likewise_unknown_category_queries_total{case_base="cars"}
    values: '0+1x30'
  alert_rule_test:
  - eval_time: 25m
    alertname: LikewiseUnknownCategories
    exp_alerts: []
