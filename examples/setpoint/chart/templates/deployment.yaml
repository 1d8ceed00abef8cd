apiVersion: apps/v1
kind: Deployment
metadata: {name: "{{ .Release.Name }}", namespace: "{{ .Release.Namespace }}"}
spec:
  replicas: {{ .Values.replicas }}
  selector:
    matchLabels: {app: "{{ .Release.Name }}"}
  template:
    metadata:
      labels: {app: "{{ .Release.Name }}"}
    spec:
      serviceAccountName: "{{ .Release.Name }}"
      securityContext: {runAsNonRoot: true, seccompProfile: {type: RuntimeDefault}}
      containers:
        - name: controller
          image: {{ quote .Values.image }}
          args:
            # Without these it would run the built-in loops too, and campaign for the cluster's own Lease.
            - --controllers=setpoint
            - --leader-elect-resource-namespace={{ .Release.Namespace }}
            - --leader-elect-resource-name={{ .Release.Name }}
          livenessProbe:
            httpGet: {scheme: HTTPS, port: 10257, path: /livez}
          readinessProbe:
            httpGet: {scheme: HTTPS, port: 10257, path: /readyz}
          resources:
            requests: {cpu: 10m, memory: 32Mi}
          securityContext: {allowPrivilegeEscalation: false, readOnlyRootFilesystem: true, capabilities: {drop: [ALL]}}
          env:
            - name: PROMETHEUS_URL
              value: {{ required "Set prometheusURL to the address of your Prometheus" .Values.prometheusURL | quote }}
