apiVersion: v1
kind: Namespace
metadata: {name: shop}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: storefront, namespace: shop}
spec:
  replicas: 5
  selector:
    matchLabels: {app: storefront}
  template:
    metadata:
      labels: {app: storefront}
      annotations:
        sandbox.kube-headroom.io/load: '{"low": 1.3, "high": 4.4, "period": 200, "phase": 0.12}'
        sandbox.kube-headroom.io/startup-cpu-seconds: "1"
    spec:
      containers:
        - name: storefront
          image: registry.example/shop/storefront:1.0
          resources:
            requests: {cpu: 500m, memory: 1Gi}
---
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata: {name: storefront, namespace: shop}
spec:
  scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: storefront}
  minReplicas: 4
  maxReplicas: 16
  metrics:
    - type: Resource
      resource:
        name: cpu
        target: {type: Utilization, averageUtilization: 70}
  behavior:
    scaleDown: {stabilizationWindowSeconds: 15}
---
# Healthy, and grows and shrinks with its workload.
apiVersion: autoscaling.x-k8s.io/v1beta1
kind: CapacityBuffer
metadata: {name: storefront-surge, namespace: shop}
spec:
  scalableRef: {apiGroup: apps, kind: Deployment, name: storefront}
  percentage: 30
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: checkout, namespace: shop}
spec:
  replicas: 5
  selector:
    matchLabels: {app: checkout}
  template:
    metadata:
      labels: {app: checkout}
      annotations:
        sandbox.kube-headroom.io/load: '{"low": 0.9, "high": 2.7, "period": 300, "phase": 0.6}'
        sandbox.kube-headroom.io/startup-cpu-seconds: "3"
    spec:
      containers:
        - name: checkout
          image: registry.example/shop/checkout:1.0
          resources:
            requests: {cpu: 750m, memory: 1536Mi}
---
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata: {name: checkout, namespace: shop}
spec:
  scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: checkout}
  minReplicas: 2
  maxReplicas: 8
  metrics:
    - type: Resource
      resource:
        name: cpu
        target: {type: Utilization, averageUtilization: 70}
  behavior:
    scaleDown: {stabilizationWindowSeconds: 15}
---
# Healthy, at a fixed size.
apiVersion: autoscaling.x-k8s.io/v1beta1
kind: CapacityBuffer
metadata: {name: checkout-spare, namespace: shop}
spec:
  scalableRef: {apiGroup: apps, kind: Deployment, name: checkout}
  replicas: 3
