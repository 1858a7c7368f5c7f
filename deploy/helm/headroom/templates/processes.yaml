{{- range $name := include "headroom.processes" . | splitList "," }}
{{- $process := get $.Values $name }}
{{- $component := list $ $name }}
{{- $isWebhook := eq $name "webhook" }}
{{- $hasMachines := and $.Values.machineTypes (has $name (list "web" "worker")) }}
---
apiVersion: apps/v1
kind: Deployment
metadata: {{- include "headroom.metadata" $component | nindent 2 }}
spec:
  replicas: {{ $process.replicas }}
  selector:
    matchLabels: {{- include "headroom.selector" $component | nindent 6 }}
  template:
    metadata:
      labels: {{- include "headroom.labels" $component | nindent 8 }}
      {{- $checksum := include (print $.Template.BasePath "/settings.yaml") $ | sha256sum }}
      annotations: {{ merge (dict "checksum/settings" $checksum) $.Values.podAnnotations | toJson }}
    spec:
      {{- include "headroom.podSpec" (list $ 10001) | nindent 6 }}
      serviceAccountName: {{ $.Release.Name }}-{{ $name }}
      automountServiceAccountToken: {{ ne $name "beat" }}
      topologySpreadConstraints:
        - topologyKey: kubernetes.io/hostname
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {{- include "headroom.selector" $component | nindent 14 }}
      {{- if has $name (list "web" "watch" "worker") }}
      initContainers:
        - name: migrate
          args: [manage, migrate, --noinput, --wait, --skip-checks]
          {{- include "headroom.container" $ | nindent 10 }}
          env: {{- include "headroom.djangoEnv" $ | nindent 12 }}
          resources: {{ toJson $process.resources }}
          volumeMounts: [{name: tmp, mountPath: /tmp}]
      {{- end }}
      containers:
        - name: {{ $name }}
          args: [{{ $name }}]
          {{- include "headroom.container" $ | nindent 10 }}
          env:
            - {name: HEADROOM_PROCESS, value: {{ $name }}}
            {{- if $hasMachines }}
            - {name: HEADROOM_MACHINE_TYPES, value: /etc/headroom/machines/types.csv}
            {{- end }}
            {{- if eq $name "web" }}
            - name: HEADROOM_METRICS_TOKEN
              valueFrom: {secretKeyRef: {name: {{ include "headroom.secretName" $ | quote }}, key: metrics-token, optional: true}}
            {{- end }}
            {{- if $isWebhook }}
            {{- include "headroom.serverUrl" (list $ "redis") | nindent 12 }}
            {{- else }}
            {{- include "headroom.djangoEnv" $ | nindent 12 }}
            {{- end }}
          resources: {{ toJson $process.resources }}
          volumeMounts:
            - {name: tmp, mountPath: /tmp}
            {{- if $hasMachines }}
            - {name: machines, mountPath: /etc/headroom/machines, readOnly: true}
            {{- end }}
            {{- if $isWebhook }}
            - {name: tls, mountPath: /etc/headroom/tls, readOnly: true}
            {{- end }}
          {{- if $process.port }}
          ports:
            - {name: main, containerPort: {{ $process.port }}}
            {{- if not $isWebhook }}
            - {name: metrics, containerPort: {{ $.Values.metrics.port }}}
            {{- end }}
          {{- /* Not /readyz: the dashboard must stay reachable during the outage that it explains. */}}
          {{- $healthz := dict "path" "/healthz" "port" "main" "scheme" (ternary "HTTPS" "HTTP" $isWebhook) | toJson }}
          startupProbe: {httpGet: {{ $healthz }}, periodSeconds: 2, timeoutSeconds: 2, failureThreshold: 60}
          readinessProbe: {httpGet: {{ $healthz }}, periodSeconds: 5, timeoutSeconds: 3}
          livenessProbe: {httpGet: {{ $healthz }}, periodSeconds: 10, timeoutSeconds: 5, failureThreshold: 6}
          # It goes on answering until the Service has dropped it.
          lifecycle: {preStop: {exec: {command: [sleep, "5"]}}}
          {{- end }}
      volumes:
        - {name: tmp, emptyDir: {sizeLimit: 64Mi}}
        {{- if $hasMachines }}
        - name: machines
          configMap: {name: {{ $.Release.Name }}-machines}
        {{- end }}
        {{- if $isWebhook }}
        - name: tls
          secret: {secretName: {{ $.Release.Name }}-webhook}
        {{- end }}
{{- if $process.port }}
---
apiVersion: v1
kind: Service
metadata: {{- include "headroom.metadata" $component | nindent 2 }}
spec:
  selector: {{- include "headroom.selector" $component | nindent 4 }}
  ports: [{name: {{ ternary "https" "http" $isWebhook }}, port: {{ $process.port }}, targetPort: main}]
{{- end }}
{{- if gt (int $process.replicas) 1 }}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {{- include "headroom.metadata" $component | nindent 2 }}
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels: {{- include "headroom.selector" $component | nindent 6 }}
{{- end }}
{{- end }}
