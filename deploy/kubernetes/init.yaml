apiVersion: batch/v1
kind: Job
metadata: {name: init}
spec:
  ttlSecondsAfterFinished: 300  # gone by the next upgrade, which runs it again
  template:
    spec:
      restartPolicy: OnFailure
      containers:
        - name: driftseal
          args: [init]
          env: [{name: DRIFTSEAL_DATABASE_FILE, value: /run/own/database}]
          resources: {requests: {cpu: 100m, memory: 256Mi}, limits: {memory: 512Mi}}
      volumes: [{name: own, secret: {secretName: init}}]
