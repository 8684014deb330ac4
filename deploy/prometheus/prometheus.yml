global:
  scrape_interval: 15s
rule_files: [alerts.yml]
scrape_configs:
  - job_name: likewise
    static_configs:
      - targets: ["likewise:8080"]
