# Runs chosen loops beside kube-controller-manager 1.31 to 1.37, under a Lease of their own.
# First turn the same loops off there: --controllers=*,-endpoints-controller,-pod-garbage-collector-controller
#
# Leave the Deployment and ReplicaSet loops to the control plane, since they make these very pods.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: minikcm
  namespace: kube-system
  labels:
    app.kubernetes.io/name: minikcm
spec:
  replicas: 2
  selector:
    matchLabels:
      app.kubernetes.io/name: minikcm
  template:
    metadata:
      labels:
        app.kubernetes.io/name: minikcm
    spec:
      serviceAccountName: minikcm
      priorityClassName: system-cluster-critical
      nodeSelector:
        kubernetes.io/os: linux
      tolerations:
        - {key: node-role.kubernetes.io/control-plane, operator: Exists, effect: NoSchedule}
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels:
              app.kubernetes.io/name: minikcm
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        runAsGroup: 65532
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: minikcm
          image: minikcm
          imagePullPolicy: IfNotPresent
          args:
            - --controllers=endpoints-controller,pod-garbage-collector-controller # each needs its rights in rbac.yaml
            - --leader-elect-resource-name=minikcm
          ports:
            - {name: https, containerPort: 10257}
          livenessProbe:
            httpGet: {scheme: HTTPS, port: https, path: /livez}
            timeoutSeconds: 15
            failureThreshold: 8
          readinessProbe:
            httpGet: {scheme: HTTPS, port: https, path: /readyz}
            timeoutSeconds: 15
          resources:
            requests: {cpu: 50m, memory: 64Mi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
