{{- if not .Values.postgres.urlSecret }}
{{- $component := list . "postgres" }}
apiVersion: apps/v1
kind: StatefulSet
metadata: {{- include "headroom.metadata" $component | nindent 2 }}
spec:
  serviceName: {{ .Release.Name }}-postgres
  selector:
    matchLabels: {{- include "headroom.selector" $component | nindent 6 }}
  template:
    metadata:
      # Without the version, so that upgrading Headroom does not restart it.
      labels: {{- include "headroom.selector" $component | nindent 8 }}
      annotations: {{ toJson .Values.podAnnotations }}
    spec:
      {{- include "headroom.podSpec" (list . 999) | nindent 6 }}
      automountServiceAccountToken: false
      containers:
        - name: postgres
          image: {{ quote .Values.postgres.image }}
          {{- include "headroom.restricted" . | nindent 10 }}
          env:
            {{- include "headroom.password" $component | nindent 12 }}
            - {name: POSTGRES_USER, value: headroom}
            - {name: PGDATA, value: /var/lib/postgresql/data/headroom}
          resources: {{ toJson .Values.postgres.resources }}
          readinessProbe:
            exec: {command: [pg_isready, --host=127.0.0.1, --username=headroom]}
            periodSeconds: 5
            timeoutSeconds: 3
          volumeMounts:
            - {name: data, mountPath: /var/lib/postgresql/data}
            - {name: run, mountPath: /var/run/postgresql}
            - {name: tmp, mountPath: /tmp}
      volumes: [{name: run, emptyDir: {}}, {name: tmp, emptyDir: {}}]
  volumeClaimTemplates:
    - metadata: {name: data}
      spec:
        accessModes: [ReadWriteOnce]
        resources: {requests: {storage: {{ .Values.postgres.storage }}}}
        {{- with .Values.postgres.storageClass }}
        storageClassName: {{ quote . }}
        {{- end }}
---
{{ include "headroom.serverNetwork" $component }}
{{- end }}
