# A static pod for /etc/kubernetes/manifests, on a host with kubeadm's files, in place of kube-controller-manager 1.31 to 1.37.
# Where kubeadm itself writes the manifest, use patches/ instead: it keeps your flags.
apiVersion: v1
kind: Pod
metadata:
  name: kube-controller-manager
  namespace: kube-system
  labels:
    component: kube-controller-manager
    tier: control-plane
spec:
  hostNetwork: true
  priorityClassName: system-node-critical
  priority: 2000001000 # the kubelet cannot look up the class of a static pod
  securityContext:
    seccompProfile: {type: RuntimeDefault}
  containers:
    - name: kube-controller-manager
      image: localhost/minikcm:local
      imagePullPolicy: IfNotPresent
      command:
        - kube-controller-manager
        - --bind-address=127.0.0.1
        - --cert-dir=/var/lib/minikcm # clients verify the port by the certificate that is kept there
        - --controllers=*,bootstrapsigner,tokencleaner
        - --kubeconfig=/etc/kubernetes/controller-manager.conf
        - --authentication-kubeconfig=/etc/kubernetes/controller-manager.conf
        - --authorization-kubeconfig=/etc/kubernetes/controller-manager.conf
        - --client-ca-file=/etc/kubernetes/pki/ca.crt
        - --requestheader-client-ca-file=/etc/kubernetes/pki/front-proxy-ca.crt
        - --root-ca-file=/etc/kubernetes/pki/ca.crt
        - --cluster-signing-cert-file=/etc/kubernetes/pki/ca.crt
        - --cluster-signing-key-file=/etc/kubernetes/pki/ca.key
        - --service-account-private-key-file=/etc/kubernetes/pki/sa.key
        - --use-service-account-credentials=true
      ports:
        - {name: https, containerPort: 10257}
      startupProbe:
        httpGet: {scheme: HTTPS, host: 127.0.0.1, port: 10257, path: /livez}
        periodSeconds: 2
        timeoutSeconds: 15
        failureThreshold: 120
      livenessProbe:
        httpGet: {scheme: HTTPS, host: 127.0.0.1, port: 10257, path: /livez}
        timeoutSeconds: 15
        failureThreshold: 8
      readinessProbe:
        httpGet: {scheme: HTTPS, host: 127.0.0.1, port: 10257, path: /readyz}
        timeoutSeconds: 15
      resources:
        requests: {cpu: 100m, memory: 64Mi}
      securityContext:
        runAsUser: 0 # kubeadm's keys are root's alone
        allowPrivilegeEscalation: false
        readOnlyRootFilesystem: true
        capabilities: {drop: [ALL]}
      volumeMounts:
        - {name: kubeconfig, mountPath: /etc/kubernetes/controller-manager.conf, readOnly: true}
        - {name: pki, mountPath: /etc/kubernetes/pki, readOnly: true}
        - {name: serving, mountPath: /var/lib/minikcm}
  volumes:
    - name: kubeconfig
      hostPath: {path: /etc/kubernetes/controller-manager.conf, type: File}
    - name: pki
      hostPath: {path: /etc/kubernetes/pki, type: Directory}
    - name: serving
      hostPath: {path: /var/lib/minikcm, type: DirectoryOrCreate}
