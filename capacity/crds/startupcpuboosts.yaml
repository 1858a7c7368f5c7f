apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: startupcpuboosts.autoscaling.x-k8s.io
spec:
  group: autoscaling.x-k8s.io
  scope: Namespaced
  names:
    kind: StartupCPUBoost
    plural: startupcpuboosts
    singular: startupcpuboost
  versions:
    - name: v1alpha1
      served: true
      storage: true
      subresources: {status: {}}
      schema:
        openAPIV3Schema:
          description: Extra CPU for the selected pods while they start.
          type: object
          properties:
            apiVersion: {type: string}
            kind: {type: string}
            metadata: {type: object}
            selector:
              description: The pods to boost. Without it, every pod in the namespace.
              type: object
              x-kubernetes-map-type: atomic
              properties:
                matchLabels: {type: object, additionalProperties: {type: string}}
                matchExpressions:
                  type: array
                  items:
                    type: object
                    required: [key, operator]
                    properties:
                      key: {type: string}
                      operator: {type: string}
                      values: {type: array, items: {type: string}}
            spec:
              type: object
              required: [durationPolicy]
              properties:
                resourcePolicy:
                  type: object
                  required: [containerPolicies]
                  properties:
                    containerPolicies:
                      description: Each has one matcher and one amount. A container takes its first match.
                      type: array
                      minItems: 1
                      items:
                        type: object
                        properties:
                          containerName:
                            description: The older way to write an ExactName matcher.
                            type: string
                          matchContainers:
                            type: object
                            required: [type, value]
                            properties:
                              type: {type: string, enum: [ExactName, RegexName]}
                              value: {type: string}
                          percentageIncrease:
                            type: object
                            required: [value]
                            properties:
                              value: {type: integer, format: int64, minimum: 1}
                          fixedResources:
                            type: object
                            required: [requests]
                            properties:
                              requests: &quantity
                                x-kubernetes-int-or-string: true
                                pattern: '^[+-]?([0-9]+(\.[0-9]*)?|\.[0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][+-]?([0-9]+(\.[0-9]*)?|\.[0-9]+))?$'
                              limits: *quantity
                durationPolicy:
                  description: When the boost ends. With both set, whichever comes first.
                  type: object
                  properties:
                    fixedDuration:
                      description: Counted from the moment the pod is scheduled.
                      type: object
                      required: [unit, value]
                      properties:
                        unit: {type: string, enum: [Seconds, Minutes]}
                        value: {type: integer, format: int64, minimum: 1}
                    podCondition:
                      type: object
                      properties:
                        type: {type: string}
                        status: {type: string}
            status:
              type: object
              properties:
                activeContainerBoosts: {type: integer, format: int32}
                totalContainerBoosts: {type: integer, format: int32}
                conditions:
                  type: array
                  x-kubernetes-list-type: map
                  x-kubernetes-list-map-keys: [type]
                  items:
                    type: object
                    required: [type, status, reason, message, lastTransitionTime]
                    properties:
                      type: {type: string, maxLength: 316}
                      status: {type: string, enum: ["True", "False", Unknown]}
                      reason:
                        type: string
                        maxLength: 1024
                        pattern: '^[A-Za-z]([A-Za-z0-9_,:]*[A-Za-z0-9_])?$'
                      message: {type: string, maxLength: 32768}
                      lastTransitionTime: {type: string, format: date-time}
                      observedGeneration: {type: integer, format: int64, minimum: 0}
