apiVersion: apps/v1
kind: Deployment
metadata: {name: reloader, namespace: reloader}
spec:
  replicas: 2
  selector:
    matchLabels: {app: reloader}
  template:
    metadata:
      labels: {app: reloader}
    spec:
      serviceAccountName: reloader
      securityContext: {runAsNonRoot: true, seccompProfile: {type: RuntimeDefault}}
      containers:
        - name: controller
          image: localhost/reloader:local
          args:
            # Without these it would run the built-in loops too, and campaign for the cluster's own Lease.
            - --controllers=reloader
            - --leader-elect-resource-namespace=reloader
            - --leader-elect-resource-name=reloader
          livenessProbe:
            httpGet: {scheme: HTTPS, port: 10257, path: /livez}
          readinessProbe:
            httpGet: {scheme: HTTPS, port: 10257, path: /readyz}
          resources:
            requests: {cpu: 10m, memory: 32Mi}
          securityContext: {allowPrivilegeEscalation: false, readOnlyRootFilesystem: true, capabilities: {drop: [ALL]}}
