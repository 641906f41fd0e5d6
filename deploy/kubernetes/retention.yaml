# It deletes evidence, so it is off. To use it:
# 1. Run `driftseal keys rotate retention`, and update the ConfigMap `trust`.
# 2. Make the secret `retention`, with that key as key.pem, and database, store.json and kafka.json.
# 3. Set its periods below, and give it a replica.
apiVersion: apps/v1
kind: Deployment
metadata: {name: retention}
spec:
  replicas: 0
  selector: {matchLabels: {app: retention}}
  template:
    metadata: {labels: {app: retention}}
    spec:
      containers:
        - name: driftseal
          args: [serve, retention]
          env:
            - {name: DRIFTSEAL_DATABASE_FILE, value: /run/own/database}
            - {name: DRIFTSEAL_RETENTION_KEY, value: "file2:/run/own/key.pem"}
            # - {name: DRIFTSEAL_RETAIN_ROWS, value: 30d}
            # - {name: DRIFTSEAL_RETAIN_WINDOWS, value: 90d}
            # - {name: DRIFTSEAL_RETAIN_HISTORY, value: 400d}
          resources: {requests: {cpu: 250m, memory: 512Mi}, limits: {memory: 2Gi}}
      volumes: [{name: own, secret: {secretName: retention}}]
