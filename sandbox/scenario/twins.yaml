apiVersion: v1
kind: Namespace
metadata: {name: twins}
---
# Two alike workloads that scale up together. Each new pod needs a node of its own.
apiVersion: apps/v1
kind: Deployment
metadata: {name: with-buffer, namespace: twins}
spec:
  replicas: 1
  selector:
    matchLabels: {app: with-buffer}
  template:
    metadata:
      labels: {app: with-buffer}
      annotations:
        sandbox.kube-headroom.io/load: '{"low": 0.5, "high": 1, "period": 70}'
    spec:
      nodeSelector: {pool: small, topology.kubernetes.io/zone: zone-a}
      tolerations:
        - {key: pool, value: small, effect: NoSchedule}
      containers:
        - name: worker
          image: registry.example/twins/worker:1.0
          resources:
            requests: {cpu: 1200m, memory: 1Gi}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: without-buffer, namespace: twins}
spec:
  replicas: 1
  selector:
    matchLabels: {app: without-buffer}
  template:
    metadata:
      labels: {app: without-buffer}
      annotations:
        sandbox.kube-headroom.io/load: '{"low": 0.5, "high": 1, "period": 70}'
    spec:
      nodeSelector: {pool: small, topology.kubernetes.io/zone: zone-c}
      tolerations:
        - {key: pool, value: small, effect: NoSchedule}
      containers:
        - name: worker
          image: registry.example/twins/worker:1.0
          resources:
            requests: {cpu: 1200m, memory: 1Gi}
---
apiVersion: autoscaling.x-k8s.io/v1beta1
kind: CapacityBuffer
metadata: {name: one-ahead, namespace: twins}
spec:
  scalableRef: {apiGroup: apps, kind: Deployment, name: with-buffer}
  replicas: 1
