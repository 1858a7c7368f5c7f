{{/*
Who may do what: by process, then by power, then by namespace, where "" is the whole cluster.
A test holds it equal to capacity/domain/installation/permissions.py.
*/}}
{{- define "headroom.rules" -}}
{{- /* Installations find each other in the namespace default. RBAC cannot limit `create` by name. */}}
{{- $lease := "{apiGroups: [coordination.k8s.io], resources: [leases], resourceNames: [kube-headroom], verbs: [get, %s]}" }}
{{- $holding := printf "[{apiGroups: [coordination.k8s.io], resources: [leases], verbs: [create]}, %s]" (printf $lease "update") }}
{{- $ending := printf "[%s]" (printf $lease "delete") }}
{{- $status := "{apiGroups: [autoscaling.x-k8s.io], resources: [capacitybuffers/status], verbs: [patch]}" }}
{{- $spec := "{apiGroups: [autoscaling.x-k8s.io], resources: [capacitybuffers], verbs: [patch]}" }}
{{- $events := `{apiGroups: [""], resources: [events], verbs: [create]}` }}
{{- $resize := `{apiGroups: [""], resources: [pods], verbs: [get, patch]}, {apiGroups: [""], resources: [pods/resize], verbs: [patch]}` }}
{{- $webhook := "{apiGroups: [admissionregistration.k8s.io], resources: [mutatingwebhookconfigurations], resourceNames: [zz-kube-headroom], verbs: [%s]}" }}
web:
  author:
    "":
      - {apiGroups: [autoscaling.x-k8s.io], resources: [capacitybuffers], verbs: [get, list, create, update, delete]}
      - {apiGroups: [""], resources: [podtemplates], verbs: [get, create, update, delete]}
watch:
  read:
    "": {{- include "headroom.rules.mirrored" "[list, watch]" | nindent 6 }}
worker:
  read:
    "": {{- include "headroom.rules.mirrored" "[list]" | nindent 6 }}
      - {apiGroups: [metrics.k8s.io], resources: [pods], verbs: [list]}
      - {apiGroups: [""], resources: [events], verbs: [list]}
      {{- range .Values.rbac.customWorkloads }}
      - {apiGroups: [{{ .group }}], resources: [{{ quote .resource }}], verbs: [list]}
      - {apiGroups: [{{ .group }}], resources: [{{ .resource }}/scale], verbs: [get]}
      {{- end }}
      {{- with .Values.rbac.customMetrics }}
      - {apiGroups: [custom.metrics.k8s.io], resources: {{ toJson . }}, verbs: [get]}
      {{- end }}
      {{- with .Values.rbac.externalMetrics }}
      - {apiGroups: [external.metrics.k8s.io], resources: {{ toJson . }}, verbs: [list]}
      {{- end }}
    {{ quote .Values.autoscalerNamespace }}:
      - {apiGroups: [""], resources: [configmaps], resourceNames: [cluster-autoscaler-status], verbs: [get]}
  reconcile:
    "": [{{ $status }}, {{ $events }}, {apiGroups: [""], resources: [podtemplates], verbs: [create, update, delete]}]
    default: {{ $holding }}
  inject:
    "": [{{ $status }}]
    headroom-placeholders: [{apiGroups: [""], resources: [pods], verbs: [create, delete]}]
    default: {{ $holding }}
  boost:
    "": [{{ $resize }}]
    default: {{ $holding }}
  scale:
    "":
      - {apiGroups: [apps], resources: [deployments/scale, replicasets/scale, statefulsets/scale], verbs: [get, update]}
      - {apiGroups: [""], resources: [replicationcontrollers/scale], verbs: [get, update]}
      - {{ $events }}
      {{- range .Values.rbac.customWorkloads }}
      - {apiGroups: [{{ .group }}], resources: [{{ .resource }}/scale], verbs: [update]}
      {{- end }}
    default: {{ $holding }}
  resize:
    "": [{{ $spec }}]
    default: {{ $holding }}
webhook:
  boost:
    "":
      - {{ printf $webhook "get" }}
      - {apiGroups: [""], resources: [replicationcontrollers], verbs: [get]}
      - {apiGroups: [apps], resources: [deployments, replicasets, statefulsets, daemonsets], verbs: [get]}
      - {apiGroups: [batch], resources: [jobs, cronjobs], verbs: [get]}
uninstall:
  read:
    "":
      - {apiGroups: [""], resources: [namespaces, pods, podtemplates], verbs: [list]}
      - {apiGroups: [autoscaling], resources: [horizontalpodautoscalers], verbs: [list]}
      - {apiGroups: [autoscaling.x-k8s.io], resources: [capacitybuffers], verbs: [list]}
      - {apiGroups: [scheduling.k8s.io], resources: [priorityclasses], verbs: [list]}
      - {apiGroups: [admissionregistration.k8s.io], resources: [mutatingwebhookconfigurations], verbs: [list]}
  reconcile:
    "": [{{ $status }}, {apiGroups: [""], resources: [podtemplates], verbs: [delete]}]
    default: {{ $ending }}
  inject:
    "": [{{ $status }}]
    headroom-placeholders: [{apiGroups: [""], resources: [pods], verbs: [delete]}]
    default: {{ $ending }}
  boost:
    "": [{{ $resize }}, {{ printf $webhook "delete" }}]
    default: {{ $ending }}
  scale:
    default: {{ $ending }}
  resize:
    "": [{{ $spec }}]
    default: {{ $ending }}
{{- end }}

{{/* Takes the verbs. */}}
{{- define "headroom.rules.mirrored" -}}
- apiGroups: [""]
  resources: [nodes, namespaces, pods, podtemplates, resourcequotas, limitranges, replicationcontrollers]
  verbs: {{ . }}
- {apiGroups: [apps], resources: [deployments, replicasets, statefulsets, daemonsets], verbs: {{ . }}}
- {apiGroups: [batch], resources: [jobs, cronjobs], verbs: {{ . }}}
- {apiGroups: [""], resources: [persistentvolumeclaims, persistentvolumes], verbs: {{ . }}}
- {apiGroups: [storage.k8s.io], resources: [storageclasses, csinodes, csidrivers, csistoragecapacities], verbs: {{ . }}}
- apiGroups: [resource.k8s.io]
  resources: [deviceclasses, resourceslices, resourceclaims, resourceclaimtemplates, devicetaintrules]
  verbs: {{ . }}
- {apiGroups: [node.k8s.io], resources: [runtimeclasses], verbs: {{ . }}}
- {apiGroups: [scheduling.k8s.io], resources: [priorityclasses], verbs: {{ . }}}
- {apiGroups: [autoscaling], resources: [horizontalpodautoscalers], verbs: {{ . }}}
- {apiGroups: [autoscaling.k8s.io], resources: [verticalpodautoscalers], verbs: {{ . }}}
- {apiGroups: [autoscaling.x-k8s.io], resources: [capacitybuffers, startupcpuboosts], verbs: {{ . }}}
- {apiGroups: [autoscaling.x-k8s.io], resources: [capacityquotas, provisioningrequests], verbs: {{ . }}}
- {apiGroups: [policy], resources: [poddisruptionbudgets], verbs: {{ . }}}
- {apiGroups: [karpenter.sh], resources: [nodepools, nodeclaims], verbs: {{ . }}}
- {apiGroups: [karpenter.k8s.aws], resources: [ec2nodeclasses], verbs: {{ . }}}
- {apiGroups: [eks.amazonaws.com], resources: [nodeclasses], verbs: {{ . }}}
- {apiGroups: [karpenter.azure.com], resources: [aksnodeclasses], verbs: {{ . }}}
- {apiGroups: [cloud.google.com], resources: [computeclasses], verbs: {{ . }}}
- {apiGroups: [admissionregistration.k8s.io], resources: [mutatingwebhookconfigurations], verbs: {{ . }}}
- apiGroups: [admissionregistration.k8s.io]
  resources: [mutatingadmissionpolicies, mutatingadmissionpolicybindings, validatingadmissionpolicies, validatingadmissionpolicybindings]
  verbs: {{ . }}
{{- end }}

{{/* For each of `rules`' namespaces, a role called `name` and its binding to the service account of `process`. */}}
{{- define "headroom.roles" -}}
{{- range $namespace, $rules := .rules }}
{{- $kind := empty $namespace | ternary "ClusterRole" "Role" }}
{{- range $suffix := list "" "Binding" }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}{{ $suffix }}
metadata:
  name: {{ $.root.Release.Name }}-{{ $.name }}
  {{- with $namespace }}
  namespace: {{ quote . }}
  {{- end }}
  labels: {{- include "headroom.labels" (list $.root $.process) | nindent 4 }}
  {{- with $.annotations }}
  annotations: {{ toJson . }}
  {{- end }}
{{- if $suffix }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: {{ $kind }}, name: {{ $.root.Release.Name }}-{{ $.name }}}
subjects: [{kind: ServiceAccount, name: {{ $.root.Release.Name }}-{{ $.process }}, namespace: {{ quote $.root.Release.Namespace }}}]
{{- else }}
rules: {{ toYaml $rules | nindent 2 }}
{{- end }}
{{- end }}
{{- end }}
{{- end }}
