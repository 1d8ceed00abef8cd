apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: policies.control.example.com
spec:
  group: control.example.com
  scope: Namespaced
  names: {kind: Policy, plural: policies}
  versions:
    - name: v1
      served: true
      storage: true
      subresources: {status: {}}
      additionalPrinterColumns:
        - {name: Signal, type: number, jsonPath: .status.signal}
        - {name: Error, type: number, jsonPath: .status.error}
        - {name: Output, type: integer, jsonPath: .status.output}
        - {name: Action, type: string, jsonPath: .status.action}
        - {name: Reason, type: string, jsonPath: .status.reason}
      schema:
        openAPIV3Schema:
          type: object
          required: [spec]
          properties:
            spec:
              type: object
              required: [query, setPoint, min, max, target]
              x-kubernetes-validations:
                - {rule: self.min <= self.max, message: min may not exceed max}
              properties:
                query: {type: string, minLength: 1}
                sampledAt: {type: string}
                setPoint: {type: number, minimum: 0, exclusiveMinimum: true}
                tolerance: {type: number, minimum: 0, maximum: 0.5, default: 0.05}
                min: {type: integer, format: int32, minimum: 1}
                max: {type: integer, format: int32, minimum: 1}
                interval: {type: string, pattern: '^([1-9][0-9]{2,4}ms|[1-9][0-9]{0,3}[sm])$', default: 15s}
                settle: {type: string, pattern: '^[0-9]{1,5}(ms|s|m)$', default: 1m}
                maxAge: {type: string, pattern: '^[1-9][0-9]{0,4}(ms|s|m)$', default: 2m}
                target:
                  type: object
                  minProperties: 1
                  maxProperties: 1
                  properties:
                    scale:
                      type: object
                      required: [kind, name]
                      properties:
                        group: {type: string, default: apps}
                        kind: {type: string}
                        name: {type: string, maxLength: 253, pattern: '^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$'}
                    limit: {type: string, maxLength: 253, pattern: '^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$'}
            status:
              type: object
              properties:
                observedGeneration: {type: integer, format: int64}
                signal: {type: number}
                error: {type: number}
                output: {type: integer, format: int32}
                action: {type: string, enum: [Raise, Lower, Hold]}
                reason: {type: string}
                message: {type: string}
                lastChange: {type: string, format: date-time}
