apiVersion: apps/v1
kind: Deployment
metadata: {name: any}
spec:
  template:
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false  # a Service named driftseal would set DRIFTSEAL_PORT
      securityContext: {runAsNonRoot: true, runAsUser: 10001, fsGroup: 10001, seccompProfile: {type: RuntimeDefault}}
      containers:
        - name: driftseal
          image: driftseal
          envFrom: [configMapRef: {name: settings}]
          securityContext: {allowPrivilegeEscalation: false, readOnlyRootFilesystem: true, capabilities: {drop: [ALL]}}
          volumeMounts:
            - {name: own, mountPath: /run/own, readOnly: true}
            - {name: trust, mountPath: /run/trust, readOnly: true}
            - {name: scratch, mountPath: /tmp}
      volumes:
        - {name: trust, configMap: {name: trust}}
        - {name: scratch, emptyDir: {}}
