# The schema fixes only the shape. What a rule means is judged by the loop, which writes its verdict to the status.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: routingrules.mesh.example.com
spec:
  group: mesh.example.com
  scope: Namespaced
  names: {kind: RoutingRule, plural: routingrules}
  versions:
    - name: v1
      served: true
      storage: true
      subresources: {status: {}}
      additionalPrinterColumns:
        - {name: Destination, type: string, jsonPath: .spec.destination}
        - {name: Priority, type: integer, jsonPath: .spec.priority}
        - {name: Verdict, type: string, jsonPath: .status.verdict}
        - {name: Problems, type: string, jsonPath: .status.problems, priority: 1}
      schema:
        openAPIV3Schema:
          type: object
          required: [spec]
          properties:
            spec:
              type: object
              properties:
                destination: {type: string}
                priority: {type: integer, format: int32}
                matches:
                  type: array
                  maxItems: 64
                  items:
                    type: object
                    properties:
                      header: {type: string}
                      exact: {type: string}
                      prefix: {type: string}
                      regex: {type: string, maxLength: 1024}
                backends:
                  type: array
                  maxItems: 64
                  items:
                    type: object
                    properties:
                      version: {type: string}
                      weight: {type: integer, format: int32}
                faults:
                  type: array
                  maxItems: 8
                  items:
                    type: object
                    properties:
                      percent: {type: integer, format: int32}
                      delay: {type: string}
                      abort: {type: integer, format: int32}
            status:
              type: object
              properties:
                observedGeneration: {type: integer, format: int64}
                verdict: {type: string, enum: [Valid, Invalid, Conflict]}
                problems: {type: array, items: {type: string}}
