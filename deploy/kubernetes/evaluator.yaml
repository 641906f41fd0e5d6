apiVersion: apps/v1
kind: Deployment
metadata: {name: evaluator}
spec:
  selector: {matchLabels: {app: evaluator}}
  template:
    metadata: {labels: {app: evaluator}}
    spec:
      containers:
        - name: driftseal
          args: [serve, evaluator]
          env:
            - {name: DRIFTSEAL_EVALUATOR_KEY, value: "file2:/run/own/key.pem"}
          resources:
            # /tmp takes the largest window, uncompressed, and again for each segment column.
            requests: {cpu: "1", memory: 1Gi, ephemeral-storage: 8Gi}
            limits: {memory: 4Gi}
      volumes: [{name: own, secret: {secretName: evaluator}}]
---
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata: {name: evaluator}
spec:
  scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: evaluator}
  minReplicas: 2
  maxReplicas: 12
  metrics:
    - {type: Resource, resource: {name: cpu, target: {type: Utilization, averageUtilization: 70}}}
