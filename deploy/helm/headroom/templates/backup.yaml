{{- $backup := .Values.postgres.backup }}
{{- if and $backup.enabled (not .Values.postgres.urlSecret) }}
{{- $component := list . "backup" }}
apiVersion: v1
kind: ConfigMap
metadata: {{- include "headroom.metadata" $component | nindent 2 }}
data:
  backup: {{ .Files.Get "files/backup.sh" | quote }}
---
# Not a CronJob: its claim would stay unbound until the first night, and `helm install --wait` with it.
apiVersion: apps/v1
kind: StatefulSet
metadata: {{- include "headroom.metadata" $component | nindent 2 }}
spec:
  serviceName: {{ .Release.Name }}-backup
  podManagementPolicy: Parallel # An upgrade replaces it even while it is not ready.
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
        - name: backup
          image: {{ quote .Values.postgres.image }}
          command: [/scripts/backup, loop]
          {{- include "headroom.restricted" . | nindent 10 }}
          env:
            {{- include "headroom.password" (list . "postgres") | nindent 12 }}
            - {name: PGPASSWORD, value: $(POSTGRES_PASSWORD)}
            - {name: PGHOST, value: {{ .Release.Name }}-postgres}
            - {name: PGUSER, value: headroom}
            - {name: PGCONNECT_TIMEOUT, value: "5"}
            - {name: EVERY_HOURS, value: {{ int $backup.everyHours | quote }}}
            - {name: KEEP, value: {{ int $backup.keep | quote }}}
          resources: {{ toJson $backup.resources }}
          # It is ready while it has a current backup.
          readinessProbe: {exec: {command: [/scripts/backup, check]}, periodSeconds: 10, timeoutSeconds: 5}
          volumeMounts:
            - {name: backups, mountPath: /backups}
            - {name: scripts, mountPath: /scripts}
      volumes:
        - name: scripts
          configMap: {name: {{ .Release.Name }}-backup, defaultMode: 0555}
  volumeClaimTemplates:
    - metadata: {name: backups}
      spec:
        accessModes: [ReadWriteOnce]
        resources: {requests: {storage: {{ $backup.storage }}}}
        {{- with $backup.storageClass | default .Values.postgres.storageClass }}
        storageClassName: {{ quote . }}
        {{- end }}
{{- end }}
