global: {scrape_interval: 15s, evaluation_interval: 15s}
rule_files: [alerts.yml]
scrape_configs:
  - job_name: driftseal
    # By DNS, so that each replica of a scaled service is found.
    dns_sd_configs:
      - {names: [assembler, evaluator, findings, gateway, retention], type: A, port: 9464}
