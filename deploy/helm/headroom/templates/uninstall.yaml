{{- if .Values.powers }}
{{- $hook := dict "helm.sh/hook" "pre-delete" "helm.sh/hook-delete-policy" "before-hook-creation,hook-succeeded" }}
{{- $worker := printf "%s-worker" .Release.Name }}
apiVersion: batch/v1
kind: Job
metadata:
  {{- include "headroom.metadata" (list . "uninstall") | nindent 2 }}
  annotations: {{ merge (dict "helm.sh/hook-weight" "1") $hook | toJson }}
spec:
  backoffLimit: 0
  template:
    metadata:
      labels: {{- include "headroom.labels" (list . "uninstall") | nindent 8 }}
      annotations: {{ toJson .Values.podAnnotations }}
    spec:
      {{- include "headroom.podSpec" (list . 10001) | nindent 6 }}
      serviceAccountName: {{ quote .Release.Name }}
      restartPolicy: Never
      containers:
        - name: uninstall
          args: [uninstall, --stop={{ $worker }}{{ if .Values.uninstall.force }}, --force{{ end }}]
          {{- include "headroom.container" . | nindent 10 }}
          resources: {{ toJson .Values.watch.resources }}
          terminationMessagePolicy: FallbackToLogsOnError
{{- $rules := printf "- {apiGroups: [apps], resources: [deployments/scale], resourceNames: [%s], verbs: [patch]}" $worker }}
{{- include "headroom.role" (dict "root" . "name" "uninstall" "namespace" .Release.Namespace "rules" $rules "annotations" $hook) }}
{{- end }}
