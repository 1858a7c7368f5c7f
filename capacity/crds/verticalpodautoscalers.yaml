apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: verticalpodautoscalers.autoscaling.k8s.io
  annotations:
    # The API server demands this annotation in every k8s.io group.
    api-approved.kubernetes.io: unapproved, a compatible schema for clusters without VPA
spec:
  group: autoscaling.k8s.io
  scope: Namespaced
  names:
    kind: VerticalPodAutoscaler
    plural: verticalpodautoscalers
    singular: verticalpodautoscaler
    shortNames: [vpa]
  versions:
    - name: v1
      served: true
      storage: true
      subresources: {status: {}}
      additionalPrinterColumns:
        - {name: Mode, type: string, jsonPath: .spec.updatePolicy.updateMode}
        - {name: CPU, type: string, jsonPath: ".status.recommendation.containerRecommendations[0].target.cpu"}
        - {name: Mem, type: string, jsonPath: ".status.recommendation.containerRecommendations[0].target.memory"}
        - {name: Age, type: date, jsonPath: .metadata.creationTimestamp}
      schema:
        openAPIV3Schema:
          description: Recommended requests for a workload's containers, and their CPU boost at startup.
          type: object
          required: [spec]
          properties:
            apiVersion: {type: string}
            kind: {type: string}
            metadata: {type: object}
            spec:
              type: object
              required: [targetRef]
              properties:
                targetRef:
                  description: The topmost controller of the pods.
                  type: object
                  x-kubernetes-map-type: atomic
                  required: [kind, name]
                  properties:
                    apiVersion: {type: string}
                    kind: {type: string}
                    name: {type: string}
                startupBoost: &boost
                  description: Extra CPU at startup. A container's own boost replaces the pod's.
                  type: object
                  properties:
                    cpu:
                      type: object
                      required: [type]
                      x-kubernetes-validations:
                        - rule: "has(self.factor) == (self.type == 'Factor')"
                          message: set factor with type Factor, and only then
                        - rule: "has(self.quantity) == (self.type == 'Quantity')"
                          message: set quantity with type Quantity, and only then
                      properties:
                        type:
                          description: Factor multiplies the request, and Quantity adds to it.
                          type: string
                          enum: [Factor, Quantity]
                        factor: {type: integer, format: int32}
                        quantity: &quantity
                          x-kubernetes-int-or-string: true
                          pattern: '^[+-]?([0-9]+(\.[0-9]*)?|\.[0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][+-]?([0-9]+(\.[0-9]*)?|\.[0-9]+))?$'
                        durationSeconds:
                          description: How long the boost lasts once the pod is Ready.
                          type: integer
                          format: int32
                updatePolicy:
                  type: object
                  properties:
                    updateMode:
                      type: string
                      enum: ["Off", Initial, Recreate, InPlaceOrRecreate, InPlace, Auto]
                    minReplicas: {type: integer, format: int32}
                    evictAfterOOMSeconds: {type: integer, format: int32, minimum: 1}
                    evictionRequirements:
                      type: array
                      items:
                        type: object
                        required: [resources, changeRequirement]
                        properties:
                          resources: {type: array, items: {type: string}}
                          changeRequirement:
                            type: string
                            enum: [TargetHigherThanRequests, TargetLowerThanRequests]
                resourcePolicy:
                  type: object
                  properties:
                    containerPolicies:
                      description: A container takes the policy with its name, or else the one named "*".
                      type: array
                      items:
                        type: object
                        properties:
                          containerName: {type: string}
                          mode: {type: string, enum: [Auto, "Off"]}
                          minAllowed: &resources {type: object, additionalProperties: *quantity}
                          maxAllowed: *resources
                          controlledResources: {type: array, items: {type: string}}
                          controlledValues: {type: string, enum: [RequestsAndLimits, RequestsOnly]}
                          startupBoost: *boost
                          oomBumpUpRatio: *quantity
                          oomMinBumpUp: *quantity
                          memoryAggregationIntervalCount: {type: integer, format: int64, minimum: 1}
                          memoryAggregationIntervalSeconds: {type: integer, format: int32, minimum: 1}
                recommenders:
                  type: array
                  items:
                    type: object
                    required: [name]
                    properties:
                      name: {type: string}
            status:
              type: object
              properties:
                observedGeneration: {type: integer, format: int64, minimum: 0}
                recommendation:
                  type: object
                  properties:
                    containerRecommendations:
                      type: array
                      items:
                        type: object
                        required: [target]
                        properties:
                          containerName: {type: string}
                          target: *resources
                          uncappedTarget: *resources
                          lowerBound: *resources
                          upperBound: *resources
                conditions:
                  type: array
                  items:
                    type: object
                    required: [type, status]
                    properties:
                      type: {type: string}
                      status: {type: string}
                      reason: {type: string}
                      message: {type: string}
                      lastTransitionTime: {type: string, format: date-time}
                      observedGeneration: {type: integer, format: int64, minimum: 0}
