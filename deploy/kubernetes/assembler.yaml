# Scaled by hand, up to the partition count: a partition that moves is read again from its checkpoint.
apiVersion: apps/v1
kind: Deployment
metadata: {name: assembler}
spec:
  replicas: 2
  selector: {matchLabels: {app: assembler}}
  template:
    metadata: {labels: {app: assembler}}
    spec:
      containers:
        - name: driftseal
          args: [serve, assembler]
          env:
            - {name: DRIFTSEAL_ASSEMBLER_KEY, value: "file2:/run/own/key.pem"}
          resources: {requests: {cpu: 500m, memory: 1Gi}, limits: {memory: 2Gi}}
      volumes: [{name: own, secret: {secretName: assembler}}]
