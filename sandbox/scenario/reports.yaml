# Two Deployments, each with a busy Job whose pod shares its labels.
apiVersion: v1
kind: Namespace
metadata: {name: reports}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: exporter, namespace: reports}
spec:
  replicas: 2
  selector:
    matchLabels: {app: exporter}
  template:
    metadata:
      labels: {app: exporter, role: server}
      annotations:
        sandbox.kube-headroom.io/load: '{"low": 0.05, "high": 0.13, "period": 420, "phase": 0.2}'
    spec:
      containers:
        - name: exporter
          image: registry.example/reports/exporter:1.0
          resources:
            requests: {cpu: 50m, memory: 128Mi}
---
apiVersion: batch/v1
kind: Job
metadata: {name: exporter-backfill, namespace: reports}
spec:
  template:
    metadata:
      labels: {app: exporter}
      annotations: {sandbox.kube-headroom.io/cpu-usage: 200m}
    spec:
      restartPolicy: Never
      containers:
        - name: backfill
          image: registry.example/reports/exporter:1.0
          resources:
            requests: {cpu: 50m, memory: 128Mi}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: renderer, namespace: reports}
spec:
  replicas: 2
  selector:
    matchLabels: {app: renderer}
  template:
    metadata:
      labels: {app: renderer, role: server}
      annotations:
        sandbox.kube-headroom.io/load: '{"low": 0.05, "high": 0.13, "period": 420, "phase": 0.2}'
    spec:
      containers:
        - name: renderer
          image: registry.example/reports/renderer:1.0
          resources:
            requests: {cpu: 50m, memory: 128Mi}
---
apiVersion: batch/v1
kind: Job
metadata: {name: renderer-backfill, namespace: reports}
spec:
  template:
    metadata:
      labels: {app: renderer}
      annotations: {sandbox.kube-headroom.io/cpu-usage: 200m}
    spec:
      restartPolicy: Never
      containers:
        - name: backfill
          image: registry.example/reports/renderer:1.0
          resources:
            requests: {cpu: 50m, memory: 128Mi}
---
# The built-in controller counts the Job's pod, and overshoots.
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata: {name: exporter, namespace: reports}
spec:
  scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: exporter}
  minReplicas: 1
  maxReplicas: 10
  metrics:
    - type: Resource
      resource:
        name: cpu
        target: {type: Utilization, averageUtilization: 70}
---
# Handed over: Headroom scales it by its own pods.
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata:
  name: renderer
  namespace: reports
  annotations: {kube-headroom.io/selection-strategy: OwnerReference}
spec:
  scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: renderer}
  minReplicas: 1
  maxReplicas: 10
  metrics:
    - type: Resource
      resource:
        name: cpu
        target: {type: Utilization, averageUtilization: 70}
  behavior:
    scaleUp: {selectPolicy: Disabled}
    scaleDown: {selectPolicy: Disabled, stabilizationWindowSeconds: 15}
---
apiVersion: autoscaling.k8s.io/v1
kind: VerticalPodAutoscaler
metadata: {name: renderer, namespace: reports}
spec:
  targetRef: {apiVersion: apps/v1, kind: Deployment, name: renderer}
  updatePolicy: {updateMode: "Off"}
status:
  recommendation:
    containerRecommendations:
      - containerName: renderer
        target: {cpu: 40m, memory: 96Mi}
