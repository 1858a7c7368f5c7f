# docs/install.md explains these values.

image:
  repository: headroom
  tag: "" # The chart's appVersion.
  pullPolicy: IfNotPresent
  pullSecrets: [] # Names of Secrets.

# Some of author, reconcile, inject, boost and scale, or all; and resize, which all leaves out.
# With none, Headroom only reads.
powers: []
# For tools that only render the chart: boost, inject or resize, for the one sync that takes it out of `powers`.
withdraw: []
# As pages and the API show it. History is kept under this name.
clusterName: in-cluster
# Where Cluster Autoscaler keeps its status ConfigMap.
autoscalerNamespace: kube-system

# The text of a CSV file of machine types and prices: --set-file machineTypes=types.csv
machineTypes: ""

# More of docs/settings.md, such as HEADROOM_MAX_ALLOWED_CPU_BOOST: "4".
settings:
  HEADROOM_LOG_FORMAT: json
# A Secret of yours with more of them, such as HEADROOM_OIDC_CLIENT_SECRET.
settingsSecret: ""
# A Secret of yours in place of the generated one: secret-key, metrics-token, and postgres-password and
# redis-password for the bundled servers. The passwords go into URLs, so use letters and digits.
existingSecret: ""

rbac:
  # Such as {group: argoproj.io, resource: rollouts}. Other custom kinds show as forbidden.
  customWorkloads: []
  # Those that HPAs use, such as pods/requests_per_second or ingresses.networking.k8s.io/hits.
  customMetrics: []
  # Such as s0-rabbitmq-orders.
  externalMetrics: []

serviceAccount: # Each process has its own.
  annotations: {}

crds:
  # Create the CapacityBuffer, VerticalPodAutoscaler and StartupCPUBoost CRDs that the cluster lacks.
  install: false

web:
  replicas: 2
  port: 8000
  # Besides localhost, the Service's names and the Ingress's host.
  allowedHosts: []
  resources: {requests: {cpu: 100m, memory: 256Mi}, limits: {memory: 1Gi}}
watch:
  replicas: 1
  resources: {requests: {cpu: 100m, memory: 256Mi}, limits: {memory: 1Gi}}
worker:
  replicas: 1
  resources: {requests: {cpu: 250m, memory: 512Mi}, limits: {memory: 2Gi}}
beat:
  replicas: 1
  resources: {requests: {cpu: 20m, memory: 160Mi}, limits: {memory: 512Mi}}
webhook: # Only with the boost permission.
  replicas: 2
  port: 8443
  # Tells the API server from other callers: 32 or more lower-case letters and digits. By default a random one.
  token: ""
  resources: {requests: {cpu: 100m, memory: 192Mi}, limits: {memory: 1Gi}}
  certificate:
    # Have cert-manager issue and renew it. Otherwise each `helm upgrade` does.
    certManager: false
    days: 730

ingress:
  host: "" # Makes an Ingress, and turns plain HTTP off.
  className: ""
  tlsSecret: ""
  annotations: {}

metrics:
  port: 9090 # /metrics of web. It needs the Secret's metrics-token.
  podMonitor: false # This and the alerts need the Prometheus Operator.
  podMonitorLabels: {}
  prometheusRule: false
  prometheusRuleLabels: {}
  linksTo: "" # The dashboard's address in alerts. By default the Ingress's.
  grafanaDashboard: false # A ConfigMap for Grafana's sidecar.
  grafanaDashboardLabels: {grafana_dashboard: "1"}

postgres:
  # A Secret of yours whose key `url` is the database's URL. Without one, the chart runs a single server.
  urlSecret: ""
  image: postgres:17
  storage: 10Gi
  storageClass: ""
  resources: {requests: {cpu: 100m, memory: 256Mi}, limits: {memory: 1Gi}}
  backup: # Of that server, onto a volume of its own.
    enabled: true
    everyHours: 24
    keep: 7
    storage: 10Gi
    storageClass: "" # By default the server's.
    resources: {requests: {cpu: 10m, memory: 32Mi}, limits: {memory: 512Mi}}
redis:
  urlSecret: "" # The same for Redis.
  image: valkey/valkey:8
  resources: {requests: {cpu: 50m, memory: 64Mi}, limits: {memory: 512Mi}}

uninstall:
  force: false # Let `helm uninstall` go on although HPAs are still handed over.

# For every pod.
openShift: false # Leaves user ids to the cluster. The chart also sees that by itself.
priorityClassName: ""
nodeSelector: {}
tolerations: []
podAnnotations: {}
