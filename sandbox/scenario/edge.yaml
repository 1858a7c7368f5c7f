apiVersion: v1
kind: Namespace
metadata: {name: edge}
---
apiVersion: v1
kind: PodTemplate
metadata: {name: gateway, namespace: edge}
template:
  metadata:
    labels: {app: gateway}
  spec:
    affinity:
      podAntiAffinity:
        requiredDuringSchedulingIgnoredDuringExecution:
          - topologyKey: kubernetes.io/hostname
            labelSelector:
              matchLabels: {app: gateway}
    containers:
      - name: gateway
        image: registry.example/edge/gateway:1.0
        resources:
          requests: {cpu: 250m, memory: 256Mi}
---
# Short by anti-affinity: one a host, and only six hosts are untainted.
apiVersion: autoscaling.x-k8s.io/v1beta1
kind: CapacityBuffer
metadata: {name: gateway-standby, namespace: edge}
spec:
  podTemplateRef: {name: gateway}
  replicas: 8
