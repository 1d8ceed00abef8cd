apiVersion: mesh.example.com/v1
kind: RoutingRule
metadata: {name: canary, namespace: default}
spec:
  destination: reviews
  priority: 10
  matches:
    - {header: ":path", prefix: /api/}
  backends:
    - {version: v1, weight: 90}
    - {version: v2, weight: 10}
  faults:
    - {percent: 5, delay: 200ms}
