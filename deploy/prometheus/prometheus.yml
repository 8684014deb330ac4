global:
  scrape_interval: 15s
rule_files: [alerts.yml]
scrape_configs:
  - job_name: likewise
    dns_sd_configs: # the name has an address for each replica
      - {names: [likewise], type: A, port: 8080}
