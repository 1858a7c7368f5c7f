apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: capacitybuffers.autoscaling.x-k8s.io
spec:
  group: autoscaling.x-k8s.io
  scope: Namespaced
  names:
    kind: CapacityBuffer
    plural: capacitybuffers
    singular: capacitybuffer
    shortNames: [cb]
  versions:
    - name: v1beta1
      served: true
      storage: true
      subresources: {status: {}}
      additionalPrinterColumns: &columns
        - {name: Strategy, type: string, jsonPath: .spec.provisioningStrategy}
        - {name: PodTemplate, type: string, jsonPath: .status.podTemplateRef.name}
        - {name: Replicas, type: integer, jsonPath: .status.replicas}
        - {name: ConditionsType, type: string, jsonPath: ".status.conditions[*].type"}
        - {name: ConditionsStatus, type: string, jsonPath: ".status.conditions[*].status"}
        - {name: ConditionsReason, type: string, jsonPath: ".status.conditions[*].reason"}
        - {name: Age, type: date, jsonPath: .metadata.creationTimestamp}
      schema: &schema
        openAPIV3Schema:
          description: Spare room to keep in the cluster, counted in spare pods.
          type: object
          required: [spec]
          properties:
            apiVersion: {type: string}
            kind: {type: string}
            metadata: {type: object}
            spec:
              type: object
              x-kubernetes-validations:
                - rule: "!has(self.podTemplateRef) || has(self.replicas) || has(self.limits)"
                  message: podTemplateRef needs replicas or limits
                - rule: "!has(self.podTemplateRef) || !has(self.scalableRef)"
                  message: set podTemplateRef or scalableRef, not both
              properties:
                provisioningStrategy:
                  description: How the room is held. Headroom handles only the default.
                  type: string
                  default: buffer.x-k8s.io/active-capacity
                podTemplateRef:
                  description: A PodTemplate in this namespace that gives a spare pod its shape.
                  type: object
                  required: [name]
                  properties:
                    name: {type: string, minLength: 1}
                scalableRef:
                  description: A workload in this namespace whose pods give a spare pod its shape.
                  type: object
                  required: [kind, name]
                  properties:
                    apiGroup: {type: string}
                    kind: {type: string, minLength: 1}
                    name: {type: string, minLength: 1}
                replicas:
                  description: A fixed number of spare pods. Beside percentage, the larger count wins.
                  type: integer
                  format: int32
                  minimum: 0
                percentage:
                  description: Spare pods as a share of the scalableRef's replicas, rounded up.
                  type: integer
                  format: int32
                  minimum: 0
                limits:
                  description: The most that all spare pods may request together. Alone, it sizes the buffer.
                  type: object
                  additionalProperties:
                    x-kubernetes-int-or-string: true
                    pattern: '^[+-]?([0-9]+(\.[0-9]*)?|\.[0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][+-]?([0-9]+(\.[0-9]*)?|\.[0-9]+))?$'
            status:
              type: object
              properties:
                provisioningStrategy: {type: string}
                podTemplateRef:
                  description: The managed PodTemplate that holds a spare pod's resolved shape.
                  type: object
                  required: [name]
                  properties:
                    name: {type: string, minLength: 1}
                podTemplateGeneration:
                  description: The generation of that template for which replicas was computed.
                  type: integer
                  format: int64
                replicas:
                  description: The number of spare pods after limits and quotas, whether or not they fit.
                  type: integer
                  format: int32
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
    - name: v1alpha1
      served: true
      storage: false
      deprecated: true
      subresources: {status: {}}
      additionalPrinterColumns: *columns
      schema: *schema
