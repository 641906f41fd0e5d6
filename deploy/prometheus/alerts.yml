# These watch Driftseal itself. Drift goes to people through cases and their routes.
# Replicas report the same lag and the same monitors, so the rules take the greatest and never the sum.
groups:
  - name: driftseal
    rules:
      - alert: DriftsealServiceDown
        expr: >
          absent(driftseal_ready{service="assembler"}) or absent(driftseal_ready{service="evaluator"})
          or absent(driftseal_ready{service="findings"}) or max by (service) (driftseal_ready) == 0
        for: 5m
        labels: {severity: critical}
        annotations: {summary: "No {{ $labels.service }} is ready. Run `driftseal status`."}

      - alert: DriftsealServiceFailing
        expr: sum by (service) (increase(driftseal_failures_total[15m])) > 5
        labels: {severity: warning}
        annotations: {summary: "The {{ $labels.service }} keeps failing. Its log says why."}

      - alert: DriftsealLogUnreachable
        expr: max(driftseal_log_up) == 0
        for: 5m
        labels: {severity: critical}
        annotations: {summary: No service can reach Kafka.}

      # More records wait than five minutes brought. No count would do: one may hold 10,000 responses.
      - alert: DriftsealFallingBehind
        expr: >
          max by (service) (driftseal_written_records_total - driftseal_lag_records)
          < max by (service) (driftseal_written_records_total offset 5m)
        for: 10m
        labels: {severity: warning}
        annotations: {summary: "The {{ $labels.service }} is more than five minutes behind. Add replicas."}

      - alert: DriftsealResultsOverdue
        expr: max(driftseal_overdue_monitors) > 0
        for: 5m
        labels: {severity: critical}
        annotations: {summary: "Monitors with an overdue result: {{ $value }}."}

      - alert: DriftsealLowCoverage
        expr: min by (monitor) (driftseal_coverage_ratio) < 0.95
        for: 15m
        labels: {severity: warning}
        annotations: {summary: "{{ $labels.monitor }} stored {{ $value | humanizePercentage }} of its newest window."}

      - alert: DriftsealEnvelopesRejected
        expr: >
          max by (monitor, reason) (rate(driftseal_rejected_total{reason!="paused"}[10m]))
          > on (monitor) group_left 0.01 * max by (monitor) (rate(driftseal_received_total[10m]))
        for: 10m
        labels: {severity: warning}
        annotations: {summary: "{{ $labels.monitor }} has over 1% of envelopes rejected as {{ $labels.reason }}."}

      # A retry repeats an id now and then. Many repeats mean that responses share ids, or are sent twice.
      - alert: DriftsealIdsRepeated
        expr: >
          sum by (monitor) (max by (monitor, outcome, reason) (
            rate(driftseal_settled_total{outcome="duplicate"}[30m])
            or rate(driftseal_rejected_total{reason="reused_id"}[30m])
          )) > 0.05 * max by (monitor) (rate(driftseal_received_total[30m]))
        for: 15m
        labels: {severity: warning}
        annotations: {summary: "{{ $labels.monitor }} repeats the ids of over 5% of envelopes. Give each response its own."}

      - alert: DriftsealGatewayRefusing
        expr: >
          sum(rate(driftseal_gateway_requests_total{code!~"200|202"}[10m]))
          > 0.05 * sum(rate(driftseal_gateway_requests_total[10m]))
        for: 10m
        labels: {severity: warning}
        annotations: {summary: The gateway refuses rows in over 5% of requests.}

      - alert: DriftsealDeliveryStuck
        expr: max by (destination) (driftseal_delivery_wait_seconds) > 600
        labels: {severity: critical}
        annotations: {summary: "Events have waited over ten minutes for {{ $labels.destination }}."}

      - alert: DriftsealBadSignature
        expr: max(increase(driftseal_bad_signatures_total[1h])) > 0
        labels: {severity: critical}
        annotations: {summary: A record failed verification. Run `driftseal verify`.}

      - alert: DriftsealRetentionOverdue
        expr: time() - max(driftseal_retention_due_timestamp_seconds) > 86400
        labels: {severity: warning}
        annotations: {summary: Retention has been due for over a day. Run `driftseal status`.}

      - alert: DriftsealRetentionBlocked
        expr: max(driftseal_retention_problems) > 0
        labels: {severity: warning}
        annotations: {summary: Retention left evidence that does not verify. Run `driftseal verify`.}
