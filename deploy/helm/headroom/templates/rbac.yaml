{{- $table := include "headroom.rules" . | fromYaml }}
{{- $powers := printf "read,%s" (include "headroom.powers" .) | splitList "," }}
{{- range $process := include "headroom.processes" . | splitList "," }}
---
apiVersion: v1
kind: ServiceAccount
metadata:
  {{- include "headroom.metadata" (list $ $process) | nindent 2 }}
  annotations: {{ toJson $.Values.serviceAccount.annotations }}
{{- range $power, $rules := get $table $process | default dict }}
{{- if has $power $powers }}
{{- $name := eq $process "worker" | ternary $power (printf "%s-%s" $power $process) }}
{{- include "headroom.roles" (dict "root" $ "process" $process "name" $name "rules" $rules) }}
{{- end }}
{{- end }}
{{- end }}
