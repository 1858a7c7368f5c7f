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
      containers:
        - name: inference
          image: registry.example/ml/inference:1.0
          resources:
            requests: {cpu: "2", memory: 8Gi}
            limits: {nvidia.com/gpu: 1}
---
# Healthy: its pods tolerate the GPU node's taint, as admission gives them that toleration.
apiVersion: v1
kind: PodTemplate
metadata: {name: training, namespace: ml}
template:
  spec:
    containers:
      - name: training
        image: registry.example/ml/training:1.0
        resources:
          requests: {cpu: "2", memory: 8Gi}
          limits: {nvidia.com/gpu: 1}
---
apiVersion: autoscaling.x-k8s.io/v1beta1
kind: CapacityBuffer
metadata: {name: gpu-for-training, namespace: ml}
spec:
  podTemplateRef: {name: training}
  replicas: 1
---
# Always short: inference and the buffer above hold three of the cluster's five GPUs.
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
