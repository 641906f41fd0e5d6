# For `promtool test rules`. Each series is healthy for 30 minutes, and then goes wrong.
rule_files: [../../deploy/prometheus/alerts.yml]
tests:
  - interval: 1m
    input_series:
      - {series: 'driftseal_ready{service="assembler"}', values: 1x30 stale}
      - {series: 'driftseal_ready{service="evaluator"}', values: 1x30 0x40}
      - {series: 'driftseal_ready{service="findings",instance="a"}', values: 1x30 0x40}
      - {series: 'driftseal_ready{service="findings",instance="b"}', values: 1x70}
      - {series: 'driftseal_failures_total{service="evaluator"}', values: 0x10 1x19 2+2x40}
      - {series: driftseal_log_up, values: 1x10 0 1x18 0x40}
      - {series: 'driftseal_written_records_total{service="assembler"}', values: 0+60000x70}
      - {series: 'driftseal_lag_records{service="assembler"}', values: 60000x30 60000+60000x40}
      # A few records that are never read. Each may hold thousands of responses.
      - {series: 'driftseal_written_records_total{service="findings"}', values: 5x30 45x40}
      - {series: 'driftseal_lag_records{service="findings"}', values: 0x30 40x40}
      - {series: driftseal_overdue_monitors, values: 0x30 2x40}
      - {series: 'driftseal_coverage_ratio{monitor="m"}', values: 0.999x30 0.8x40}
      - {series: 'driftseal_received_total{monitor="m"}', values: 0+1000x70}
      - {series: 'driftseal_rejected_total{monitor="m",reason="far_future"}', values: 0+1x30 100+100x40}
      - {series: 'driftseal_settled_total{monitor="m",outcome="duplicate",instance="a"}', values: 0+30x70}
      - {series: 'driftseal_settled_total{monitor="m",outcome="duplicate",instance="b"}', values: 0+30x70}
      - {series: 'driftseal_received_total{monitor="twice"}', values: 0+1000x70}
      - {series: 'driftseal_settled_total{monitor="twice",outcome="duplicate"}', values: 0+1x30 500+500x40}
      - {series: 'driftseal_received_total{monitor="shared"}', values: 0+1000x70}
      - {series: 'driftseal_rejected_total{monitor="shared",reason="reused_id"}', values: 0x30 500+500x40}
      - {series: 'driftseal_gateway_requests_total{code="200"}', values: 0+100x70}
      - {series: 'driftseal_gateway_requests_total{code="503"}', values: 0+1x30 50+50x40}
      - {series: 'driftseal_delivery_wait_seconds{destination="siem"}', values: 2x30 0+60x40}
      - {series: driftseal_bad_signatures_total, values: 3x30 4x40}
      - {series: driftseal_retention_due_timestamp_seconds, values: -84000x70}
      - {series: driftseal_retention_problems, values: 0x30 1x40}
    promql_expr_test:
      - {expr: 'count(count_over_time(ALERTS{alertstate="firing"}[30m]))', eval_time: 30m, exp_samples: []}
      - expr: count by (alertname, service, monitor, reason, destination) (ALERTS{alertstate="firing"})
        eval_time: 60m
        exp_samples:
          - {value: 1, labels: '{alertname="DriftsealServiceDown",service="assembler"}'}
          - {value: 1, labels: '{alertname="DriftsealServiceDown",service="evaluator"}'}
          - {value: 1, labels: '{alertname="DriftsealServiceFailing",service="evaluator"}'}
          - {value: 1, labels: '{alertname="DriftsealLogUnreachable"}'}
          - {value: 1, labels: '{alertname="DriftsealFallingBehind",service="assembler"}'}
          - {value: 1, labels: '{alertname="DriftsealFallingBehind",service="findings"}'}
          - {value: 1, labels: '{alertname="DriftsealResultsOverdue"}'}
          - {value: 1, labels: '{alertname="DriftsealLowCoverage",monitor="m"}'}
          - {value: 1, labels: '{alertname="DriftsealEnvelopesRejected",monitor="m",reason="far_future"}'}
          - {value: 1, labels: '{alertname="DriftsealEnvelopesRejected",monitor="shared",reason="reused_id"}'}
          - {value: 1, labels: '{alertname="DriftsealIdsRepeated",monitor="shared"}'}
          - {value: 1, labels: '{alertname="DriftsealIdsRepeated",monitor="twice"}'}
          - {value: 1, labels: '{alertname="DriftsealGatewayRefusing"}'}
          - {value: 1, labels: '{alertname="DriftsealDeliveryStuck",destination="siem"}'}
          - {value: 1, labels: '{alertname="DriftsealBadSignature"}'}
          - {value: 1, labels: '{alertname="DriftsealRetentionOverdue"}'}
          - {value: 1, labels: '{alertname="DriftsealRetentionBlocked"}'}
    alert_rule_test:
      - alertname: DriftsealLowCoverage
        eval_time: 60m
        exp_alerts:
          - exp_labels: {monitor: m, severity: warning}
            exp_annotations: {summary: m stored 80% of its newest window.}
