{{- if not .Values.redis.urlSecret }}
{{- $component := list . "redis" }}
apiVersion: apps/v1
kind: Deployment
metadata: {{- include "headroom.metadata" $component | nindent 2 }}
spec:
  strategy: {type: Recreate} # Two at once would each hold half of the reservations.
  selector:
    matchLabels: {{- include "headroom.selector" $component | nindent 6 }}
  template:
    metadata:
      labels: {{- include "headroom.selector" $component | nindent 8 }}
      annotations: {{ toJson .Values.podAnnotations }}
    spec:
      {{- include "headroom.podSpec" (list . 999) | nindent 6 }}
      automountServiceAccountToken: false
      containers:
        - name: redis
          image: {{ quote .Values.redis.image }}
          args: [--save, "", --requirepass, $(REDIS_PASSWORD)] # It holds nothing that must survive.
          {{- include "headroom.restricted" . | nindent 10 }}
          env: {{- include "headroom.password" $component | nindent 12 }}
          resources: {{ toJson .Values.redis.resources }}
          readinessProbe: {tcpSocket: {port: 6379}, periodSeconds: 5}
          livenessProbe: {tcpSocket: {port: 6379}, periodSeconds: 10}
---
{{ include "headroom.serverNetwork" $component }}
{{- end }}
