apiVersion: v1
kind: Namespace
metadata: {name: portal}
---
apiVersion: v1
kind: PodTemplate
metadata: {name: sign-in, namespace: portal}
template:
  spec:
    containers:
      - name: sign-in
        image: registry.example/portal/sign-in:1.0
        resources:
          requests: {cpu: 100m, memory: 256Mi}
---
# Healthy, at a size that follows the time of day.
apiVersion: autoscaling.x-k8s.io/v1beta1
kind: CapacityBuffer
metadata:
  name: sign-in-rush
  namespace: portal
  annotations:
    kube-headroom.io/schedule: |
      timezone: Europe/Berlin
      0 7 * * MON-FRI for 4h: 6
      0 17 * * * for 3h: 4
      0 23 * * * for 6h: 1
spec:
  podTemplateRef: {name: sign-in}
  replicas: 2
---
# Overprovisioning by hand. Its finding offers the equivalent buffer.
apiVersion: scheduling.k8s.io/v1
kind: PriorityClass
metadata: {name: overprovisioning}
value: -1
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: overprovisioning, namespace: portal}
spec:
  replicas: 2
  selector:
    matchLabels: {app: overprovisioning}
  template:
    metadata:
      labels: {app: overprovisioning}
      annotations: {sandbox.kube-headroom.io/cpu-usage: 1m}
    spec:
      priorityClassName: overprovisioning
      terminationGracePeriodSeconds: 0
      nodeSelector: {pool: general}
      containers:
        - name: pause
          image: registry.k8s.io/pause:3.10
          resources:
            requests: {cpu: 250m, memory: 512Mi}
