apiVersion: v1
kind: Namespace
metadata: {name: mesh}
---
apiVersion: v1
kind: ServiceAccount
metadata: {name: rules, namespace: mesh}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: rules}
rules:
  - {apiGroups: [apiextensions.k8s.io], resources: [customresourcedefinitions], verbs: [create]}
  - {apiGroups: [mesh.example.com], resources: [routingrules], verbs: [list, watch]}
  - {apiGroups: [mesh.example.com], resources: [routingrules/status], verbs: [update]}
  # The secure port asks the API server who its callers are.
  - {apiGroups: [authentication.k8s.io], resources: [tokenreviews], verbs: [create]}
  - {apiGroups: [authorization.k8s.io], resources: [subjectaccessreviews], verbs: [create]}
  - {apiGroups: [""], resources: [configmaps], resourceNames: [extension-apiserver-authentication], verbs: [get, list, watch]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: rules}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: rules}
subjects: [{kind: ServiceAccount, name: rules, namespace: mesh}]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {name: rules, namespace: mesh}
rules:
  - {apiGroups: [coordination.k8s.io], resources: [leases], verbs: [get, list, watch, create, update]}
  - {apiGroups: [""], resources: [events], verbs: [create]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: rules, namespace: mesh}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: rules}
subjects: [{kind: ServiceAccount, name: rules, namespace: mesh}]
