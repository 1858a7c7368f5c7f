# A frozen Fleet refuses to be scaled, and its refusal says what was asked.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: fleets.test.example
spec:
  group: test.example
  scope: Namespaced
  names: {kind: Fleet, plural: fleets}
  versions:
    - name: v1
      served: true
      storage: true
      subresources:
        scale:
          specReplicasPath: .spec.replicas
          statusReplicasPath: .status.replicas
          labelSelectorPath: .status.selector
      schema:
        openAPIV3Schema:
          type: object
          properties:
            spec:
              type: object
              properties:
                replicas: {type: integer}
                frozen: {type: boolean, default: false}
              x-kubernetes-validations:
                - rule: "!self.frozen || self.replicas == oldSelf.replicas"
                  messageExpression: "'asked for %d'.format([self.replicas])"
            status:
              type: object
              x-kubernetes-preserve-unknown-fields: true
