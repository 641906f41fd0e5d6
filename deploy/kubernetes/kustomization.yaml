# The services, for a cluster that has Kafka, Postgres and S3. docs/deploying.md lists the secrets to make first.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: driftseal
resources: [init.yaml, assembler.yaml, evaluator.yaml, findings.yaml, gateway.yaml, retention.yaml]

images:
  - {name: driftseal, newName: registry.example.com/driftseal, newTag: 0.1.0}

configMapGenerator:
  - name: settings
    literals:
      - DRIFTSEAL_KAFKA=kafka.example.com:9093
      - DRIFTSEAL_STORE=s3://driftseal-evidence
      - DRIFTSEAL_URL=https://driftseal.example.com
      - DRIFTSEAL_TRUST=/run/trust/trust.json
      - DRIFTSEAL_KAFKA_OPTIONS_FILE=/run/own/kafka.json
      - DRIFTSEAL_STORE_OPTIONS_FILE=/run/own/store.json
      - DRIFTSEAL_METRICS_HOST=0.0.0.0
      - DRIFTSEAL_METRICS_PORT=9464

patches:
  - {path: every-pod.yaml, target: {kind: Deployment|Job}}
  - {path: every-service.yaml, target: {kind: Deployment}}
