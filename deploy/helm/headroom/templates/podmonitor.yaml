{{- if .Values.metrics.podMonitor }}
apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata:
  name: {{ quote .Release.Name }}
  namespace: {{ quote .Release.Namespace }}
  labels: {{ merge (dict) .Values.metrics.podMonitorLabels (include "headroom.labels" (list . "metrics") | fromYaml) | toJson }}
spec:
  selector:
    matchLabels:
      app.kubernetes.io/name: headroom
      app.kubernetes.io/instance: {{ quote .Release.Name }}
  podMetricsEndpoints:
    - port: metrics
      honorLabels: true # A series' namespace is its buffer's, not Headroom's.
{{- end }}
