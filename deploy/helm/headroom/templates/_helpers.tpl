{{/* The granted powers, separated by commas. */}}
{{- define "headroom.powers" -}}
{{- $all := has "all" .Values.powers | ternary (list "author" "reconcile" "inject" "boost" "scale") list -}}
{{- without (concat $all (.Values.powers | default list)) "all" | uniq | join "," -}}
{{- end }}

{{/* Takes the root and a power. Empty unless it is granted. */}}
{{- define "headroom.may" -}}
{{- if has (last .) (include "headroom.powers" (first .) | splitList ",") }}true{{ end -}}
{{- end }}

{{/* Separated by commas. */}}
{{- define "headroom.processes" -}}
web,watch,worker,beat{{ if include "headroom.may" (list . "boost") }},webhook{{ end }}
{{- end }}

{{/* Helm reads a number in a file as a float, which toString writes as 2.0261226e+07. */}}
{{- define "headroom.text" -}}
{{- kindIs "string" . | ternary . (toJson .) -}}
{{- end }}

{{/* This and the next two take the root and a component. */}}
{{- define "headroom.selector" -}}
app.kubernetes.io/name: headroom
app.kubernetes.io/instance: {{ (first .).Release.Name | quote }}
app.kubernetes.io/component: {{ last . }}
{{- end }}

{{- define "headroom.labels" -}}
{{ include "headroom.selector" . }}
app.kubernetes.io/version: {{ (first .).Chart.AppVersion | quote }}
app.kubernetes.io/managed-by: {{ (first .).Release.Service }}
{{- end }}

{{- define "headroom.metadata" -}}
name: {{ (first .).Release.Name }}-{{ last . }}
namespace: {{ (first .).Release.Namespace | quote }}
labels: {{- include "headroom.labels" . | nindent 2 }}
{{- end }}

{{- define "headroom.secretName" -}}
{{ .Values.existingSecret | default (printf "%s-keys" .Release.Name) }}
{{- end }}

{{/* Takes the root and a user id. */}}
{{- define "headroom.podSpec" -}}
{{- $values := (first .).Values -}}
# A Service named headroom-web would otherwise set HEADROOM_WEB_PORT, and so on for each.
enableServiceLinks: false
securityContext:
  runAsNonRoot: true
  {{- /* OpenShift assigns these from the namespace's range, and refuses any other. */}}
  {{- if not (or $values.openShift ((first .).Capabilities.APIVersions.Has "security.openshift.io/v1")) }}
  runAsUser: {{ last . }}
  runAsGroup: {{ last . }}
  fsGroup: {{ last . }}
  {{- end }}
  fsGroupChangePolicy: OnRootMismatch
  seccompProfile: {type: RuntimeDefault}
{{- with $values.image.pullSecrets }}
imagePullSecrets:
  {{- range . }}
  - name: {{ quote . }}
  {{- end }}
{{- end }}
{{- range $field := list "priorityClassName" "nodeSelector" "tolerations" }}
{{- with get $values $field }}
{{ $field }}: {{ toJson . }}
{{- end }}
{{- end }}
{{- end }}

{{- define "headroom.restricted" -}}
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities: {drop: [ALL]}
{{- end }}

{{/* What every container of Headroom's image has. */}}
{{- define "headroom.container" -}}
image: {{ printf "%s:%s" .Values.image.repository (include "headroom.text" (.Values.image.tag | default .Chart.AppVersion)) | quote }}
imagePullPolicy: {{ .Values.image.pullPolicy }}
{{ include "headroom.restricted" . }}
envFrom:
  - configMapRef: {name: {{ .Release.Name }}-settings}
  {{- with .Values.settingsSecret }}
  - secretRef: {name: {{ quote . }}}
  {{- end }}
{{- end }}

{{/* Takes the root and `postgres` or `redis`. */}}
{{- define "headroom.serverUrl" -}}
{{- $root := first . -}}
{{- $server := last . -}}
{{- $variable := get (dict "postgres" "HEADROOM_DATABASE_URL" "redis" "HEADROOM_REDIS_URL") $server -}}
{{- with (get $root.Values $server).urlSecret -}}
- name: {{ $variable }}
  valueFrom: {secretKeyRef: {name: {{ quote . }}, key: url}}
{{- else -}}
{{ include "headroom.password" . }}
- name: {{ $variable }}
  {{- if eq $server "postgres" }}
  value: postgres://headroom:$(POSTGRES_PASSWORD)@{{ $root.Release.Name }}-postgres:5432/headroom
  {{- else }}
  value: redis://:$(REDIS_PASSWORD)@{{ $root.Release.Name }}-redis:6379/0
  {{- end }}
{{- end }}
{{- end }}

{{- define "headroom.password" -}}
- name: {{ upper (last .) }}_PASSWORD
  valueFrom: {secretKeyRef: {name: {{ include "headroom.secretName" (first .) | quote }}, key: {{ last . }}-password}}
{{- end }}

{{- define "headroom.djangoEnv" -}}
- name: HEADROOM_SECRET_KEY
  valueFrom: {secretKeyRef: {name: {{ include "headroom.secretName" . | quote }}, key: secret-key}}
{{ include "headroom.serverUrl" (list . "postgres") }}
{{ include "headroom.serverUrl" (list . "redis") }}
{{- end }}

{{/* Takes the root and a bundled server: its Service, and a policy that lets only this release's pods in. */}}
{{- define "headroom.serverNetwork" -}}
{{- $port := get (dict "postgres" 5432 "redis" 6379) (last .) -}}
apiVersion: v1
kind: Service
metadata: {{- include "headroom.metadata" . | nindent 2 }}
spec:
  selector: {{- include "headroom.selector" . | nindent 4 }}
  ports: [{name: {{ last . }}, port: {{ $port }}}]
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {{- include "headroom.metadata" . | nindent 2 }}
spec:
  podSelector:
    matchLabels: {{- include "headroom.selector" . | nindent 6 }}
  ingress:
    - ports: [{port: {{ $port }}}]
      from:
        - podSelector:
            matchLabels:
              app.kubernetes.io/name: headroom
              app.kubernetes.io/instance: {{ (first .).Release.Name | quote }}
{{- end }}
