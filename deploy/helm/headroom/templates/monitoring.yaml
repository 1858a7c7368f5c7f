{{- /* files/monitoring links to deploy/monitoring. */}}
{{- $metrics := .Values.metrics }}
{{- $labels := include "headroom.labels" (list . "metrics") | fromYaml }}
{{- if $metrics.podMonitor }}
---
apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata:
  name: {{ quote .Release.Name }}
  namespace: {{ quote .Release.Namespace }}
  labels: {{ merge (dict) $metrics.podMonitorLabels $labels | toJson }}
spec:
  selector:
    matchLabels: {{- include "headroom.selector" (list . "web") | nindent 6 }}
  podMetricsEndpoints:
    - port: metrics
      honorLabels: true # A series' namespace is its buffer's, not Headroom's.
      authorization:
        credentials: {name: {{ include "headroom.secretName" . | quote }}, key: metrics-token}
{{- end }}

{{- if $metrics.prometheusRule }}
{{- $url := empty .Values.ingress.host | ternary (print "http://localhost:" (int .Values.web.port)) (print "https://" .Values.ingress.host) }}
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  name: {{ quote .Release.Name }}
  namespace: {{ quote .Release.Namespace }}
  labels: {{ merge (dict) $metrics.prometheusRuleLabels $labels | toJson }}
spec: {{- .Files.Get "files/monitoring/alerts.yaml" | replace "http://localhost:8000" ($metrics.linksTo | default $url | trimSuffix "/") | fromYaml | toYaml | nindent 2 }}
{{- end }}

{{- if $metrics.grafanaDashboard }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ .Release.Name }}-dashboard
  namespace: {{ quote .Release.Namespace }}
  labels: {{ merge (dict) $metrics.grafanaDashboardLabels $labels | toJson }}
data:
  headroom.json: {{ .Files.Get "files/monitoring/dashboard.json" | quote }}
{{- end }}
