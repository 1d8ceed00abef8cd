apiVersion: v1
kind: ReplicationController
metadata: {name: rules, namespace: mesh}
spec:
  replicas: 2
  selector: {app: rules}
  template:
    metadata:
      labels: {app: rules}
    spec:
      serviceAccountName: rules
      securityContext: {runAsNonRoot: true, seccompProfile: {type: RuntimeDefault}}
      containers:
        - name: controller
          image: localhost/rules:local
          args:
            # Without these it would run the built-in loops too, and campaign for the cluster's own Lease.
            - --controllers=rules
            - --leader-elect-resource-namespace=mesh
            - --leader-elect-resource-name=rules
          livenessProbe:
            httpGet: {scheme: HTTPS, port: 10257, path: /livez}
          readinessProbe:
            httpGet: {scheme: HTTPS, port: 10257, path: /readyz}
          resources:
            requests: {cpu: 10m, memory: 32Mi}
          securityContext: {allowPrivilegeEscalation: false, readOnlyRootFilesystem: true, capabilities: {drop: [ALL]}}
          env:
            - {name: RULES_ADDRESS, value: ":8080"}
          ports:
            - {name: http, containerPort: 8080}
---
apiVersion: v1
kind: Service
metadata: {name: rules, namespace: mesh}
spec:
  type: NodePort
  selector: {app: rules}
  ports:
    - {name: http, port: 80, targetPort: http}
