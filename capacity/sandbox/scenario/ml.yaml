apiVersion: v1
kind: Namespace
metadata: {name: ml}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: inference, namespace: ml}
spec:
  replicas: 2
  selector:
    matchLabels: {app: inference}
  template:
    metadata:
      labels: {app: inference}
      annotations:
        sandbox.kube-headroom.io/load: '{"low": 2, "high": 3, "period": 180}'
        sandbox.kube-headroom.io/startup-cpu-seconds: "6"
    spec:
      nodeSelector: {pool: gpu}
      tolerations:
        - {key: nvidia.com/gpu, operator: Exists}
      containers:
        - name: inference
          image: registry.example/ml/inference:1.0
          resources:
            requests: {cpu: "2", memory: 8Gi}
            limits: {nvidia.com/gpu: 1}
---
# Always short: inference holds two of the cluster's four GPUs.
apiVersion: autoscaling.x-k8s.io/v1beta1
kind: CapacityBuffer
metadata: {name: inference-gpus, namespace: ml}
spec:
  scalableRef: {apiGroup: apps, kind: Deployment, name: inference}
  replicas: 4
---
# Broken: no such template exists.
apiVersion: autoscaling.x-k8s.io/v1beta1
kind: CapacityBuffer
metadata: {name: notebook-warm-pool, namespace: ml}
spec:
  podTemplateRef: {name: notebook}
  replicas: 2
