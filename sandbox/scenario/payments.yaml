apiVersion: v1
kind: Namespace
metadata: {name: payments}
---
apiVersion: v1
kind: ResourceQuota
metadata: {name: compute, namespace: payments}
spec:
  hard: {requests.cpu: 2500m, requests.memory: 16Gi}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: ledger, namespace: payments}
spec:
  replicas: 3
  selector:
    matchLabels: {app: ledger}
  template:
    metadata:
      labels: {app: ledger}
      annotations:
        sandbox.kube-headroom.io/load: '{"low": 0.7, "high": 1.1, "period": 240}'
        sandbox.kube-headroom.io/startup-cpu-seconds: "2"
    spec:
      containers:
        - name: ledger
          image: registry.example/payments/ledger:1.0
          resources:
            requests: {cpu: 500m, memory: 2Gi}
---
apiVersion: autoscaling.k8s.io/v1
kind: VerticalPodAutoscaler
metadata: {name: ledger, namespace: payments}
spec:
  targetRef: {apiVersion: apps/v1, kind: Deployment, name: ledger}
  updatePolicy: {updateMode: "Off"}
# No recommender runs in the sandbox, so the recommendation is part of the scenario.
status:
  conditions:
    - {type: RecommendationProvided, status: "True"}
  recommendation:
    containerRecommendations:
      - containerName: ledger
        lowerBound: {cpu: 250m, memory: 1Gi}
        target: {cpu: 410m, memory: 1200Mi}
        uncappedTarget: {cpu: 410m, memory: 1200Mi}
        upperBound: {cpu: 700m, memory: 2Gi}
---
# Limited by the quota, which leaves room for two more pods.
apiVersion: autoscaling.x-k8s.io/v1beta1
kind: CapacityBuffer
metadata: {name: ledger-failover, namespace: payments}
spec:
  scalableRef: {apiGroup: apps, kind: Deployment, name: ledger}
  replicas: 6
