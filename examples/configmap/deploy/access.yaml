apiVersion: v1
kind: Namespace
metadata: {name: reloader}
---
apiVersion: v1
kind: ServiceAccount
metadata: {name: reloader, namespace: reloader}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: reloader}
rules:
  - {apiGroups: [""], resources: [configmaps], verbs: [list, watch]}
  - {apiGroups: [apps], resources: [deployments], verbs: [list, watch, patch]}
  - {apiGroups: [""], resources: [events], verbs: [create, patch]}
  # The secure port asks the API server who its callers are.
  - {apiGroups: [authentication.k8s.io], resources: [tokenreviews], verbs: [create]}
  - {apiGroups: [authorization.k8s.io], resources: [subjectaccessreviews], verbs: [create]}
  - {apiGroups: [""], resources: [configmaps], resourceNames: [extension-apiserver-authentication], verbs: [get, list, watch]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: reloader}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: reloader}
subjects: [{kind: ServiceAccount, name: reloader, namespace: reloader}]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {name: reloader, namespace: reloader}
rules:
  - {apiGroups: [coordination.k8s.io], resources: [leases], verbs: [get, list, watch, create, update]}
  - {apiGroups: [""], resources: [events], verbs: [create]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: reloader, namespace: reloader}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: reloader}
subjects: [{kind: ServiceAccount, name: reloader, namespace: reloader}]
