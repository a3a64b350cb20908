global:
  scrape_interval: 15s
  evaluation_interval: 30s

rule_files: [alerts.yml]

scrape_configs:
  - job_name: stream-nb
    static_configs:
      - targets: ["worker-1:8380", "worker-2:8380"]
        # The alerts and the dashboard tell installations apart by namespace and job.
        labels:
          namespace: compose
