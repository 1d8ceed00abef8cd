# Give this file's folder to --patches at every kubeadm init, join and upgrade.
spec:
  containers:
    - name: kube-controller-manager
      image: localhost/minikcm:local
