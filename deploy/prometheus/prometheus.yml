global:
  scrape_interval: 15s
  evaluation_interval: 15s

rule_files:
  - alerts.yml

# One target for each replica; a replica adds up its own workers.
scrape_configs:
  - job_name: nextclick
    static_configs:
      - targets: [nextclick:8000]
