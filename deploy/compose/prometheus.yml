global:
  scrape_interval: 15s
  evaluation_interval: 15s

rule_files: [/etc/prometheus/alerts.yml]

# A service's name resolves to all its replicas. The alerts and the dashboard expect these job names.
scrape_configs:
  - job_name: onceword-api
    dns_sd_configs: [{ names: [api], type: A, port: 9101 }]
  - job_name: onceword-relay
    dns_sd_configs: [{ names: [relay], type: A, port: 9102 }]
  - job_name: onceword-sender
    dns_sd_configs: [{ names: [sender], type: A, port: 9103 }]
