apiVersion: v1
kind: ServiceAccount
metadata:
  name: {{ quote .Release.Name }}
  namespace: {{ quote .Release.Namespace }}
  labels: {{- include "headroom.labels" (list . "account") | nindent 4 }}
  annotations: {{ toJson .Values.serviceAccount.annotations }}

{{- range $power := printf "read,%s" (include "headroom.powers" .) | splitList "," | compact }}
{{- include "headroom.role" (dict "root" $ "name" $power "rules" (include (print "headroom.rules." $power) $)) }}
{{- end }}

{{- $rules := `- {apiGroups: [""], resources: [configmaps], resourceNames: [cluster-autoscaler-status], verbs: [get]}` }}
{{- include "headroom.role" (dict "root" . "name" "read" "namespace" .Values.autoscalerNamespace "rules" $rules) }}

{{- range $power := without (include "headroom.powers" . | splitList "," | compact) "author" }}
{{- include "headroom.role" (dict "root" $ "name" $power "namespace" "default" "rules" (include "headroom.rules.lease" $)) }}
{{- end }}
