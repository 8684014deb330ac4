global:
  scrape_interval: 15s
rule_files: [alerts.yml]
scrape_configs:
  - job_name: likewise
    # To see the case bases' names, put a token with the role `read` in the file `token` beside
    # this one, and uncomment this line:
    # authorization: {credentials_file: token}
    dns_sd_configs: # the name has an address for each replica
      - {names: [likewise], type: A, port: 8080}
