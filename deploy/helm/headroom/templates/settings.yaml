{{- $web := printf "%s-web.%s" .Release.Name .Release.Namespace }}
{{- $hosts := list "localhost" "127.0.0.1" (printf "%s-web" .Release.Name) $web (printf "%s.svc" $web) (printf "%s.svc.cluster.local" $web) .Values.ingress.host }}
{{- /* The chart's other objects depend on these, so `settings` may not change them. */}}
{{- $fixed := dict
  "HEADROOM_ALLOW" (include "headroom.powers" .)
  "HEADROOM_CONTEXT" .Values.clusterName
  "HEADROOM_NAMESPACE" .Release.Namespace
  "HEADROOM_AUTOSCALER_NAMESPACE" .Values.autoscalerNamespace
  "HEADROOM_ALLOWED_HOSTS" (concat $hosts .Values.web.allowedHosts | compact | join ",")
  "HEADROOM_PORT" .Values.web.port
  "HEADROOM_WEBHOOK_PORT" .Values.webhook.port
  "HEADROOM_WEBHOOK_URL" ""
  "HEADROOM_METRICS_PORT" .Values.metrics.port
  "HEADROOM_METRICS_OPEN" false
}}
{{- $defaults := dict
  "HEADROOM_HOST" "0.0.0.0"
  "HEADROOM_WEBHOOK_HOST" "0.0.0.0"
  "HEADROOM_DATA_DIR" "/tmp/headroom"
  "HEADROOM_PRODUCTION" true
  "HEADROOM_PLAIN_HTTP" (empty .Values.ingress.host)
  "HEADROOM_PROXY_COUNT" (empty .Values.ingress.host | ternary 0 1)
}}
{{- /* A ConfigMap is no place for these, and the containers' own variables would override most. */}}
{{- $secret := dict
  "HEADROOM_SECRET_KEY" "existingSecret"
  "HEADROOM_METRICS_TOKEN" "existingSecret"
  "HEADROOM_DATABASE_URL" "postgres.urlSecret"
  "HEADROOM_REDIS_URL" "redis.urlSecret"
  "HEADROOM_OIDC_CLIENT_SECRET" "settingsSecret"
}}
{{- if eq (int .Values.web.port) (int .Values.metrics.port) }}
{{- fail "metrics.port is the same as web.port: give each its own" }}
{{- end }}
{{- /* It starts the Services' names, and a label of 63 characters at most on PostgreSQL's pod. */}}
{{- if not (regexMatch "^[a-z][a-z0-9-]{0,42}$" .Release.Name) }}
{{- fail "the release's name must start with a letter, and have at most 43 lower-case letters, digits and dashes" }}
{{- end }}
{{- if eq .Release.Namespace "headroom-placeholders" }}
{{- fail "the namespace headroom-placeholders is for placeholders alone: install into another" }}
{{- end }}
{{- range $name, $value := .Values.settings }}
{{- with get $secret $name }}
{{- fail (printf "settings.%s is a credential: put it in a Secret, and name that in %s" $name .) }}
{{- end }}
{{- if hasKey $fixed $name }}
{{- fail (printf "settings.%s follows from the chart's own values: remove it, and set those" $name) }}
{{- end }}
{{- $_ := set $defaults $name $value }}
{{- end }}
apiVersion: v1
kind: ConfigMap
metadata: {{- include "headroom.metadata" (list . "settings") | nindent 2 }}
data:
  {{- range $name, $value := merge $fixed $defaults }}
  {{ quote $name }}: {{ include "headroom.text" $value | quote }}
  {{- end }}
{{- with .Values.machineTypes }}
---
apiVersion: v1
kind: ConfigMap
metadata: {{- include "headroom.metadata" (list $ "machines") | nindent 2 }}
binaryData:
  types.csv: {{ b64enc . }}
{{- end }}
