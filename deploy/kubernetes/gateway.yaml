apiVersion: apps/v1
kind: Deployment
metadata: {name: gateway}
spec:
  selector: {matchLabels: {app: gateway}}
  template:
    metadata: {labels: {app: gateway}}
    spec:
      containers:
        - name: driftseal
          args: [serve, gateway]
          env:
            - {name: DRIFTSEAL_DATABASE_FILE, value: /run/own/database}
            - {name: DRIFTSEAL_GATEWAY_HOST, value: 0.0.0.0}
          ports: [{name: http, containerPort: 8471}]
          lifecycle: {preStop: {exec: {command: [sleep, "5"]}}}  # until the Service stops sending here
          resources: {requests: {cpu: 500m, memory: 512Mi}, limits: {memory: 2Gi}}
      volumes: [{name: own, secret: {secretName: gateway}}]
---
apiVersion: v1
kind: Service
metadata: {name: gateway}
spec:
  selector: {app: gateway}
  ports: [{name: http, port: 8471, targetPort: http}]
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {name: gateway}
spec:
  maxUnavailable: 1
  selector: {matchLabels: {app: gateway}}
---
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata: {name: gateway}
spec:
  scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: gateway}
  minReplicas: 2
  maxReplicas: 20
  metrics:
    - {type: Resource, resource: {name: cpu, target: {type: Utilization, averageUtilization: 70}}}
