# One workload for each outcome of a boost. Their first pods start before Headroom, and so unboosted.
apiVersion: v1
kind: Namespace
metadata: {name: media}
---
# Skipped: all or nothing, and its node is too small for all.
apiVersion: autoscaling.k8s.io/v1
kind: VerticalPodAutoscaler
metadata:
  name: indexer
  namespace: media
  annotations: {kube-headroom.io/when-short: skip}
spec:
  targetRef: {apiVersion: apps/v1, kind: Deployment, name: indexer}
  updatePolicy: {updateMode: "Off"}
  startupBoost:
    cpu: {type: Quantity, quantity: "4"}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: indexer, namespace: media}
spec:
  replicas: 2
  selector:
    matchLabels: {app: indexer}
  template:
    metadata:
      labels: {app: indexer}
      annotations:
        sandbox.kube-headroom.io/load: '{"low": 0.2, "high": 0.4, "period": 210}'
        sandbox.kube-headroom.io/startup-cpu-seconds: "3"
    spec:
      nodeSelector: {pool: media}
      tolerations:
        - {key: pool, value: media, effect: NoSchedule}
      containers:
        - name: indexer
          image: registry.example/media/indexer:1.0
          resources:
            requests: {cpu: 250m, memory: 512Mi}
---
# Limit-only: the request that it wants fits no node.
apiVersion: autoscaling.x-k8s.io/v1alpha1
kind: StartupCPUBoost
metadata:
  name: packager
  namespace: media
  annotations: {kube-headroom.io/when-short: limit-only}
selector:
  matchLabels: {app: packager}
spec:
  resourcePolicy:
    containerPolicies:
      - matchContainers: {type: ExactName, value: packager}
        fixedResources: {requests: "5", limits: "6"}
  durationPolicy:
    podCondition: {type: Ready, status: "True"}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: packager, namespace: media}
spec:
  replicas: 2
  selector:
    matchLabels: {app: packager}
  template:
    metadata:
      labels: {app: packager}
      annotations:
        sandbox.kube-headroom.io/load: '{"low": 0.2, "high": 0.4, "period": 210}'
        sandbox.kube-headroom.io/startup-cpu-seconds: "6"
    spec:
      nodeSelector: {pool: media}
      tolerations:
        - {key: pool, value: media, effect: NoSchedule}
      containers:
        - name: packager
          image: registry.example/media/packager:1.0
          resources:
            requests: {cpu: 250m, memory: 512Mi}
            limits: {cpu: 500m}
---
# Partial: it gets what its node has left, and borrows its own buffer's room.
apiVersion: autoscaling.x-k8s.io/v1alpha1
kind: StartupCPUBoost
metadata: {name: transcoder, namespace: media}
selector:
  matchLabels: {app: transcoder}
spec:
  resourcePolicy:
    containerPolicies:
      - matchContainers: {type: ExactName, value: transcoder}
        fixedResources: {requests: "4"}
  durationPolicy:
    fixedDuration: {unit: Seconds, value: 12}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: transcoder, namespace: media}
spec:
  replicas: 2
  selector:
    matchLabels: {app: transcoder}
  template:
    metadata:
      labels: {app: transcoder}
      annotations:
        sandbox.kube-headroom.io/load: '{"low": 0.2, "high": 0.4, "period": 210}'
        sandbox.kube-headroom.io/startup-cpu-seconds: "7"
    spec:
      nodeSelector: {pool: media}
      tolerations:
        - {key: pool, value: media, effect: NoSchedule}
      containers:
        - name: transcoder
          image: registry.example/media/transcoder:1.0
          resources:
            requests: {cpu: 500m, memory: 1Gi}
---
apiVersion: autoscaling.x-k8s.io/v1beta1
kind: CapacityBuffer
metadata: {name: transcoder-spare, namespace: media}
spec:
  scalableRef: {apiGroup: apps, kind: Deployment, name: transcoder}
  replicas: 2
---
# Full: the general pool has the room.
apiVersion: autoscaling.k8s.io/v1
kind: VerticalPodAutoscaler
metadata: {name: uploader, namespace: media}
spec:
  targetRef: {apiVersion: apps/v1, kind: Deployment, name: uploader}
  updatePolicy: {updateMode: "Off"}
  startupBoost:
    cpu: {type: Factor, factor: 4, durationSeconds: 20}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: uploader, namespace: media}
spec:
  replicas: 2
  selector:
    matchLabels: {app: uploader}
  template:
    metadata:
      labels: {app: uploader}
      annotations:
        sandbox.kube-headroom.io/load: '{"low": 0.2, "high": 0.4, "period": 210}'
        sandbox.kube-headroom.io/startup-cpu-seconds: "3"
    spec:
      containers:
        - name: uploader
          image: registry.example/media/uploader:1.0
          resources:
            requests: {cpu: 250m, memory: 512Mi}
