apiVersion: 1
providers:
  - {name: Driftseal, type: file, options: {path: /etc/grafana/dashboards}}
