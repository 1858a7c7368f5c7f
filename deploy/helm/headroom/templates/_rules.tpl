{{/* The cluster-wide rules of each power. A test holds them equal to capacity/domain/installation/permissions.py. */}}

{{- define "headroom.rules.read" -}}
- apiGroups: [""]
  resources: [nodes, namespaces, pods, podtemplates, resourcequotas, limitranges, replicationcontrollers]
  verbs: [list, watch]
- {apiGroups: [apps], resources: [deployments, replicasets, statefulsets, daemonsets], verbs: [list, watch]}
- {apiGroups: [batch], resources: [jobs, cronjobs], verbs: [list, watch]}
- {apiGroups: [""], resources: [persistentvolumeclaims, persistentvolumes], verbs: [list, watch]}
- {apiGroups: [storage.k8s.io], resources: [storageclasses, csinodes], verbs: [list, watch]}
- {apiGroups: [node.k8s.io], resources: [runtimeclasses], verbs: [list, watch]}
- {apiGroups: [scheduling.k8s.io], resources: [priorityclasses], verbs: [list, watch]}
- {apiGroups: [autoscaling], resources: [horizontalpodautoscalers], verbs: [list, watch]}
- {apiGroups: [autoscaling.k8s.io], resources: [verticalpodautoscalers], verbs: [list, watch]}
- {apiGroups: [autoscaling.x-k8s.io], resources: [capacitybuffers, startupcpuboosts], verbs: [list, watch]}
- {apiGroups: [admissionregistration.k8s.io], resources: [mutatingwebhookconfigurations], verbs: [list, watch]}
- {apiGroups: [metrics.k8s.io], resources: [pods], verbs: [list]}
- {apiGroups: [karpenter.sh], resources: [nodepools], verbs: [list]}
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
{{- end }}

{{- define "headroom.rules.author" -}}
- {apiGroups: [autoscaling.x-k8s.io], resources: [capacitybuffers], verbs: [get, create, update, delete]}
- {apiGroups: [""], resources: [podtemplates], verbs: [get, create, update, delete]}
{{- end }}

{{- define "headroom.rules.reconcile" -}}
- {apiGroups: [autoscaling.x-k8s.io], resources: [capacitybuffers/status], verbs: [patch]}
- {apiGroups: [""], resources: [podtemplates], verbs: [create, update, delete]}
- {apiGroups: [""], resources: [events], verbs: [create]}
{{- end }}

{{- define "headroom.rules.inject" -}}
- {apiGroups: [autoscaling.x-k8s.io], resources: [capacitybuffers/status], verbs: [patch]}
{{- end }}

{{- define "headroom.rules.boost" -}}
- {apiGroups: [""], resources: [pods], verbs: [get, patch]}
- {apiGroups: [""], resources: [pods/resize], verbs: [patch]}
- {apiGroups: [""], resources: [replicationcontrollers], verbs: [get]}
- {apiGroups: [apps], resources: [deployments, replicasets, statefulsets, daemonsets], verbs: [get]}
- {apiGroups: [batch], resources: [jobs, cronjobs], verbs: [get]}
- apiGroups: [admissionregistration.k8s.io]
  resources: [mutatingwebhookconfigurations]
  resourceNames: [zz-kube-headroom]
  verbs: [get, delete]
{{- end }}

{{- define "headroom.rules.scale" -}}
- {apiGroups: [apps], resources: [deployments/scale, replicasets/scale, statefulsets/scale], verbs: [get, update]}
- {apiGroups: [""], resources: [replicationcontrollers/scale], verbs: [get, update]}
- {apiGroups: [""], resources: [events], verbs: [create]}
{{- range .Values.rbac.customWorkloads }}
- {apiGroups: [{{ .group }}], resources: [{{ .resource }}/scale], verbs: [update]}
{{- end }}
{{- end }}

{{/* In the namespace default, where installations find each other. RBAC cannot limit `create` by name. */}}
{{- define "headroom.rules.lease" -}}
- {apiGroups: [coordination.k8s.io], resources: [leases], verbs: [create]}
- {apiGroups: [coordination.k8s.io], resources: [leases], resourceNames: [kube-headroom], verbs: [get, update, delete]}
{{- end }}

{{/* A role and its binding to the service account. With a `namespace` it is a Role. */}}
{{- define "headroom.role" -}}
{{- $kind := empty .namespace | ternary "ClusterRole" "Role" }}
{{- range $suffix := list "" "Binding" }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}{{ $suffix }}
metadata:
  name: {{ $.root.Release.Name }}-{{ $.name }}
  {{- with $.namespace }}
  namespace: {{ quote . }}
  {{- end }}
  labels: {{- include "headroom.labels" (list $.root $.name) | nindent 4 }}
  {{- with $.annotations }}
  annotations: {{ toJson . }}
  {{- end }}
{{- if $suffix }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: {{ $kind }}, name: {{ $.root.Release.Name }}-{{ $.name }}}
subjects: [{kind: ServiceAccount, name: {{ quote $.root.Release.Name }}, namespace: {{ quote $.root.Release.Namespace }}}]
{{- else }}
rules: {{- $.rules | nindent 2 }}
{{- end }}
{{- end }}
{{- end }}
