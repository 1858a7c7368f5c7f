{{- /* Each hook has rights of its own, which exist only while it runs. */}}
{{- $powers := include "headroom.powers" . | splitList "," | compact }}
{{- $hooks := list }}

{{- if $powers }}
{{- $worker := printf "%s-worker" .Release.Name }}
{{- $stop := dict "apiGroups" (list "apps") "resources" (list "deployments/scale") "resourceNames" (list $worker) "verbs" (list "patch") }}
{{- $args := list "uninstall" (print "--stop=" $worker) (ternary "--force" "" .Values.uninstall.force) | compact }}
{{- $hooks = append $hooks (dict "name" "uninstall" "event" "pre-delete" "powers" $powers "args" $args "rules" (dict .Release.Namespace (list $stop))) }}
{{- end }}

{{- $before := (lookup "v1" "ConfigMap" .Release.Namespace (print .Release.Name "-settings")).data | default dict }}
{{- $had := concat (get $before "HEADROOM_ALLOW" | splitList ",") .Values.withdraw }}
{{- $withdrawn := list }}
{{- range list "boost" "inject" "resize" }}
{{- if and (has . $had) (not (has . $powers)) }}
{{- $withdrawn = append $withdrawn . }}
{{- end }}
{{- end }}
{{- if $withdrawn }}
{{- $args := list "withdraw" (join "," $withdrawn) (print "--allow=" (join "," $powers)) }}
{{- $rules := dict }}
{{- /* The running worker would make each placeholder again, and write each status and size again. */}}
{{- $bindings := list }}
{{- if has "inject" $withdrawn }}
{{- $bindings = list (print .Release.Name "-inject") (has "reconcile" $powers | ternary "" (print .Release.Name "-reconcile")) | compact }}
{{- end }}
{{- if has "resize" $withdrawn }}
{{- $bindings = append $bindings (print .Release.Name "-resize") }}
{{- end }}
{{- if $bindings }}
{{- range $bindings }}
{{- $args = append $args (print "--revoke=" .) }}
{{- end }}
{{- $revoke := dict "apiGroups" (list "rbac.authorization.k8s.io") "resources" (list "clusterrolebindings" "rolebindings") "resourceNames" $bindings "verbs" (list "delete") }}
{{- $_ := set $rules "" (list $revoke) }}
{{- end }}
{{- $hooks = append $hooks (dict "name" "withdraw" "event" "pre-upgrade" "powers" $withdrawn "args" $args "rules" $rules) }}
{{- end }}

{{- $undoing := (include "headroom.rules" . | fromYaml).uninstall }}
{{- range $hook := $hooks }}
{{- $component := list $ $hook.name }}
{{- $annotations := dict "helm.sh/hook" $hook.event "helm.sh/hook-delete-policy" "before-hook-creation,hook-succeeded" }}
{{- range $power := append $hook.powers "read" }}
{{- range $namespace, $rules := get $undoing $power | default dict }}
{{- $_ := set $hook.rules $namespace (concat (get $hook.rules $namespace | default list) $rules | uniq) }}
{{- end }}
{{- end }}
---
apiVersion: v1
kind: ServiceAccount
metadata:
  {{- include "headroom.metadata" $component | nindent 2 }}
  annotations: {{ toJson $annotations }}
{{- include "headroom.roles" (dict "root" $ "process" $hook.name "name" $hook.name "rules" $hook.rules "annotations" $annotations) }}
---
apiVersion: batch/v1
kind: Job
metadata:
  {{- include "headroom.metadata" $component | nindent 2 }}
  annotations: {{ merge (dict "helm.sh/hook-weight" "1") $annotations | toJson }}
spec:
  backoffLimit: 0
  template:
    metadata:
      labels: {{- include "headroom.labels" $component | nindent 8 }}
      annotations: {{ toJson $.Values.podAnnotations }}
    spec:
      {{- include "headroom.podSpec" (list $ 10001) | nindent 6 }}
      serviceAccountName: {{ $.Release.Name }}-{{ $hook.name }}
      restartPolicy: Never
      containers:
        - name: {{ $hook.name }}
          args: {{ toJson $hook.args }}
          {{- include "headroom.container" $ | nindent 10 }}
          resources: {{ toJson $.Values.watch.resources }}
          terminationMessagePolicy: FallbackToLogsOnError
{{- end }}
