# The account gets the chosen loops' rights and no others. It can read no Secret and mint no token.
apiVersion: v1
kind: ServiceAccount
metadata: {name: minikcm, namespace: kube-system}
---
# For each loop, the stock role of the account that `minikcm controllers` lists.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: minikcm-endpoints}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: "system:controller:endpoint-controller"}
subjects: [{kind: ServiceAccount, name: minikcm, namespace: kube-system}]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: minikcm-pod-garbage-collector}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: "system:controller:pod-garbage-collector"}
subjects: [{kind: ServiceAccount, name: minikcm, namespace: kube-system}]
---
# The stock roles leave out some of what the loops' caches read. /readyz?verbose names what is missing.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: minikcm-caches}
rules:
  - {apiGroups: [""], resources: [endpoints, nodes, pods, services], verbs: [list, watch]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: minikcm-caches}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: "minikcm-caches"}
subjects: [{kind: ServiceAccount, name: minikcm, namespace: kube-system}]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {name: minikcm-lease, namespace: kube-system}
rules:
  - {apiGroups: [coordination.k8s.io], resources: [leases], verbs: [create]} # RBAC cannot limit create by name
  - {apiGroups: [coordination.k8s.io], resources: [leases], resourceNames: [minikcm], verbs: [get, list, watch, update]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: minikcm-lease, namespace: kube-system}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: "minikcm-lease"}
subjects: [{kind: ServiceAccount, name: minikcm, namespace: kube-system}]
---
# The secure port asks the API server about its callers.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: minikcm-auth-delegator}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: "system:auth-delegator"}
subjects: [{kind: ServiceAccount, name: minikcm, namespace: kube-system}]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: minikcm-authentication-reader, namespace: kube-system}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: "extension-apiserver-authentication-reader"}
subjects: [{kind: ServiceAccount, name: minikcm, namespace: kube-system}]
