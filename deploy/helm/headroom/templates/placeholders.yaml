{{- if include "headroom.may" (list . "inject") }}
apiVersion: v1
kind: Namespace
metadata:
  name: headroom-placeholders
  labels:
    {{- include "headroom.labels" (list . "inject") | nindent 4 }}
    pod-security.kubernetes.io/enforce: restricted
---
apiVersion: scheduling.k8s.io/v1
kind: PriorityClass
metadata:
  name: headroom-placeholder
  labels: {{- include "headroom.labels" (list . "inject") | nindent 4 }}
value: -10
preemptionPolicy: Never
description: Headroom's placeholders hold spare room, and give way to any real pod.
{{- end }}
