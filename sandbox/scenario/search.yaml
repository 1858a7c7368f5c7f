apiVersion: v1
kind: Namespace
metadata: {name: search}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: query, namespace: search}
spec:
  replicas: 3
  selector:
    matchLabels: {app: query}
  template:
    metadata:
      labels: {app: query}
      annotations:
        sandbox.kube-headroom.io/load: '{"low": 1.2, "high": 7.6, "period": 270, "phase": 0.1}'
        sandbox.kube-headroom.io/startup-cpu-seconds: "3"
    spec:
      nodeSelector: {pool: highmem}
      tolerations:
        - {key: pool, value: highmem, effect: NoSchedule}
      containers:
        - name: query
          image: registry.example/search/query:1.0
          resources:
            requests: {cpu: "1", memory: 6Gi}
---
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata: {name: query, namespace: search}
spec:
  scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: query}
  minReplicas: 2
  maxReplicas: 12
  metrics:
    - type: Resource
      resource:
        name: cpu
        target: {type: Utilization, averageUtilization: 70}
  behavior:
    scaleDown: {stabilizationWindowSeconds: 15}
---
# Short only under load: its pool has room for 8 such pods, and for 12 once the autoscaler adds its node.
apiVersion: autoscaling.x-k8s.io/v1beta1
kind: CapacityBuffer
metadata: {name: query-peak, namespace: search}
spec:
  scalableRef: {apiGroup: apps, kind: Deployment, name: query}
  replicas: 3
