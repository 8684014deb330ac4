# Each alert's remedy is in docs/reference/operations.md.
groups:
- name: likewise
  rules:
  - alert: LikewiseDown
    expr: up{job="likewise"} == 0 or absent(up{job="likewise"})
    for: 2m
    labels:
      severity: page
    annotations:
      summary: The server does not answer.
  - alert: LikewiseFailingCalls
    expr: sum by (instance) (rate(likewise_calls_total{status="INTERNAL"}[5m])) > 0
    for: 1m
    labels:
      severity: page
    annotations:
      summary: Calls fail inside the server.
  - alert: LikewiseStoreFailing
    expr: increase(likewise_store_failures_total[5m]) > 0
    labels:
      severity: page
    annotations:
      summary: The store refuses writes.
  - alert: LikewiseDatabaseLost
    expr: likewise_store_lost == 1
    for: 1m
    labels:
      severity: page
    annotations:
      summary: The database cannot be reached, so writes fail.
  - alert: LikewiseReplicaLags
    expr: likewise_lag_seconds > 60
    for: 2m
    labels:
      severity: page
    annotations:
      summary: A replica serves old answers.
  - alert: LikewiseWorkersDie
    expr: increase(likewise_worker_restarts_total[15m]) > 2
    labels:
      severity: ticket
    annotations:
      summary: Workers keep dying.
  - alert: LikewiseRefusingCalls
    expr: sum by (instance) (rate(likewise_calls_total{status="RESOURCE_EXHAUSTED"}[5m])) / sum by
      (instance) (rate(likewise_calls_total[5m])) > 0.05
    for: 10m
    labels:
      severity: ticket
    annotations:
      summary: Over 5% of calls meet a limit.
  - alert: LikewiseSlowQueries
    expr: histogram_quantile(0.99, sum by (instance, le) (rate(likewise_call_duration_seconds_bucket{method="Retrieve"}[5m])))
      > 0.25
    for: 10m
    labels:
      severity: ticket
    annotations:
      summary: One query in 100 takes over 250 ms.
  - alert: LikewiseMemoryNearLimit
    expr: process_resident_memory_bytes / likewise_memory_limit_bytes > 0.9
    for: 10m
    labels:
      severity: ticket
    annotations:
      summary: Writes will soon be refused for lack of memory.
  - alert: LikewiseTrainingFails
    expr: increase(likewise_trainings_total{result="failed"}[10m]) > 2
    labels:
      severity: ticket
    annotations:
      summary: Training keeps failing, so feedback has no effect.
  - alert: LikewiseFeedbackDisagrees
    expr: increase(likewise_agreed_answers_total[6h]) / increase(likewise_checked_answers_total[6h])
      < 0.4 and increase(likewise_checked_answers_total[6h]) > 100
    labels:
      severity: ticket
    annotations:
      summary: New feedback mostly contradicts the live model.
  - alert: LikewiseLiveErrorHigh
    expr: max by (case_base) (likewise_live_error_high) == 1
    labels:
      severity: ticket
    annotations:
      summary: New cases are predicted clearly worse than expected.
  - alert: LikewiseNovelQueries
    expr: sum by (case_base) (increase(likewise_novel_queries_total[6h])) / (sum by (case_base)
      (increase(likewise_watched_queries_total[6h])) > 100) > 0.5
    labels:
      severity: ticket
    annotations:
      summary: Most queries are unlike any case.
  - alert: LikewiseUnknownCategories
    expr: sum by (case_base) (increase(likewise_unknown_category_queries_total[6h])) / (sum by (case_base)
      (increase(likewise_watched_queries_total[6h])) > 100) > 0.25
    labels:
      severity: ticket
    annotations:
      summary: Many queries have a category that no case has.
  - alert: LikewiseTokensBroken
    expr: likewise_tokens_broken == 1
    for: 2m
    labels:
      severity: ticket
    annotations:
      summary: The tokens file cannot be used, so an edit to it has not taken effect.
