apiVersion: apps/v1
kind: Deployment
metadata: {name: findings}
spec:
  replicas: 2
  selector: {matchLabels: {app: findings}}
  template:
    metadata: {labels: {app: findings}}
    spec:
      containers:
        - name: driftseal
          args: [serve, findings]
          env:
            - {name: DRIFTSEAL_DATABASE_FILE, value: /run/own/database}
            - {name: DRIFTSEAL_HOST, value: 0.0.0.0}
            - {name: DRIFTSEAL_ROUTES, value: /run/own/routes.toml}
          ports: [{name: http, containerPort: 8470}]
          lifecycle: {preStop: {exec: {command: [sleep, "5"]}}}  # until the Service stops sending here
          resources: {requests: {cpu: 250m, memory: 512Mi}, limits: {memory: 1Gi}}
      volumes: [{name: own, secret: {secretName: findings}}]
---
apiVersion: v1
kind: Service
metadata: {name: findings}
spec:
  selector: {app: findings}
  ports: [{name: http, port: 8470, targetPort: http}]
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {name: findings}
spec:
  maxUnavailable: 1
  selector: {matchLabels: {app: findings}}
