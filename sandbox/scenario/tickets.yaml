apiVersion: v1
kind: Namespace
metadata: {name: tickets}
---
# Short waves of uneven height, which give sizing advice enough bursts within minutes.
apiVersion: apps/v1
kind: Deployment
metadata: {name: box-office, namespace: tickets}
spec:
  replicas: 1
  selector:
    matchLabels: {app: box-office}
  template:
    metadata:
      labels: {app: box-office}
      annotations:
        sandbox.kube-headroom.io/load: '{"low": 0.04, "high": 0.46, "period": 35, "heights": [0.5, 0.8, 0.3, 1, 0.4, 0.65, 0.3]}'
    spec:
      containers:
        - name: box-office
          image: registry.example/tickets/box-office:1.0
          resources:
            requests: {cpu: 100m, memory: 256Mi}
---
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata: {name: box-office, namespace: tickets}
spec:
  scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: box-office}
  minReplicas: 1
  maxReplicas: 7
  metrics:
    - type: Resource
      resource:
        name: cpu
        target: {type: AverageValue, averageValue: 70m}
  behavior:
    scaleDown: {stabilizationWindowSeconds: 0}
---
# Healthy, but too small for the higher waves.
apiVersion: autoscaling.x-k8s.io/v1beta1
kind: CapacityBuffer
metadata: {name: box-office-rush, namespace: tickets}
spec:
  scalableRef: {apiGroup: apps, kind: Deployment, name: box-office}
  replicas: 2
