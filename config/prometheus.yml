# Merge these into /etc/prometheus/prometheus.yml, and copy alerts.yml beside it.
rule_files:
  - alerts.yml

scrape_configs:
  - job_name: fisherd
    scrape_interval: 15s
    static_configs:
      - targets: ["127.0.0.1:9556"]
