apiVersion: v1
kind: Namespace
metadata: {name: tickets}
---
# Short waves of uneven height, which draw on a buffer and outgrow it within minutes.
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
---
# These three follow the working day of daily_load.py, which is also their made-up history.
apiVersion: apps/v1
kind: Deployment
metadata: {name: gate, namespace: tickets}
spec:
  replicas: 1
  selector:
    matchLabels: {app: gate}
  template:
    metadata:
      labels: {app: gate, tier: venue}
      annotations:
        sandbox.kube-headroom.io/load: '{"low": 0.03, "high": 0.05, "period": 210}'
    spec:
      containers:
        - name: gate
          image: registry.example/tickets/gate:1.0
          resources:
            requests: {cpu: 20m, memory: 64Mi}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: seat-map, namespace: tickets}
spec:
  replicas: 1
  selector:
    matchLabels: {app: seat-map}
  template:
    metadata:
      labels: {app: seat-map, tier: venue}
      annotations:
        sandbox.kube-headroom.io/load: '{"low": 0.03, "high": 0.05, "period": 210}'
    spec:
      containers:
        - name: seat-map
          image: registry.example/tickets/seat-map:1.0
          resources:
            requests: {cpu: 20m, memory: 64Mi}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: receipts, namespace: tickets}
spec:
  replicas: 1
  selector:
    matchLabels: {app: receipts}
  template:
    metadata:
      labels: {app: receipts, tier: venue}
      annotations:
        sandbox.kube-headroom.io/load: '{"low": 0.03, "high": 0.05, "period": 210}'
    spec:
      containers:
        - name: receipts
          image: registry.example/tickets/receipts:1.0
          resources:
            requests: {cpu: 20m, memory: 64Mi}
---
apiVersion: autoscaling.x-k8s.io/v1beta1
kind: CapacityBuffer
metadata:
  name: gate-spare
  namespace: tickets
  annotations: {kube-headroom.io/target: 95%}
spec:
  scalableRef: {apiGroup: apps, kind: Deployment, name: gate}
  replicas: 5
