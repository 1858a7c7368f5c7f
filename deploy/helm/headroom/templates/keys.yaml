{{- if not .Values.existingSecret }}
{{- $kept := (lookup "v1" "Secret" .Release.Namespace (include "headroom.secretName" .)).data | default dict }}
apiVersion: v1
kind: Secret
metadata:
  {{- include "headroom.metadata" (list . "keys") | nindent 2 }}
  annotations:
    # The database's volume outlives the release, and a new password would not open it.
    helm.sh/resource-policy: keep
data:
  {{- range list "secret-key" "metrics-token" "postgres-password" "redis-password" }}
  {{ . }}: {{ get $kept . | default (randAlphaNum 64 | b64enc) | quote }}
  {{- end }}
{{- end }}
