{{- if include "headroom.may" (list . "boost") }}
{{- $name := printf "%s-webhook" .Release.Name }}
{{- $host := printf "%s.%s.svc" $name .Release.Namespace }}
{{- $certificate := .Values.webhook.certificate }}
{{- $caBundle := "" }}
{{- /* The end of the path tells the API server from other callers. The webhook reads it from the cluster. */}}
{{- $kept := "" }}
{{- range (lookup "admissionregistration.k8s.io/v1" "MutatingWebhookConfiguration" "" "zz-kube-headroom").webhooks }}
{{- $kept = dig "clientConfig" "service" "path" "" . | regexFind "^/admit/[^/]+/[a-z0-9]{32,}$" | base | trimAll "." }}
{{- end }}

{{- /* Either way the authority stays when the certificate is renewed, so no pod is admitted unboosted. */}}
{{- if $certificate.certManager }}
apiVersion: cert-manager.io/v1
kind: Issuer
metadata: {{- include "headroom.metadata" (list . "self-signed") | nindent 2 }}
spec: {selfSigned: {}}
---
apiVersion: cert-manager.io/v1
kind: Certificate
metadata: {{- include "headroom.metadata" (list . "webhook-ca") | nindent 2 }}
spec:
  isCA: true
  commonName: {{ $name }}-ca
  secretName: {{ $name }}-ca
  duration: 87600h
  privateKey: {rotationPolicy: Never}
  issuerRef: {name: {{ .Release.Name }}-self-signed}
---
apiVersion: cert-manager.io/v1
kind: Issuer
metadata: {{- include "headroom.metadata" (list . "webhook-ca") | nindent 2 }}
spec: {ca: {secretName: {{ $name }}-ca}}
---
apiVersion: cert-manager.io/v1
kind: Certificate
metadata: {{- include "headroom.metadata" (list . "webhook") | nindent 2 }}
spec:
  dnsNames: [{{ $host }}]
  secretName: {{ $name }}
  duration: {{ mul $certificate.days 24 }}h
  issuerRef: {name: {{ $name }}-ca}
{{- else }}
{{- $ca := "" }}
{{- with (lookup "v1" "Secret" .Release.Namespace (print $name "-ca")).data }}
{{- $ca = buildCustomCert (get . "tls.crt") (get . "tls.key") }}
{{- else }}
{{- $ca = genCA (print $name "-ca") 3650 }}
{{- end }}
{{- $caBundle = b64enc $ca.Cert }}
{{- range $component, $pair := dict "webhook-ca" $ca "webhook" (genSignedCert $name nil (list $host) (int $certificate.days) $ca) }}
---
apiVersion: v1
kind: Secret
type: kubernetes.io/tls
metadata: {{- include "headroom.metadata" (list $ $component) | nindent 2 }}
data:
  tls.crt: {{ b64enc $pair.Cert }}
  tls.key: {{ b64enc $pair.Key }}
{{- end }}
{{- end }}
---
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
metadata:
  name: zz-kube-headroom
  labels: {{- include "headroom.labels" (list . "webhook") | nindent 4 }}
  annotations:
    admissions.enforcer/disabled: "true" # AKS would add to the selector, and then own it.
  {{- if $certificate.certManager }}
    cert-manager.io/inject-ca-from: {{ .Release.Namespace }}/{{ $name }}-ca
  {{- end }}
webhooks:
  - name: boost.kube-headroom.io
    clientConfig:
      service:
        name: {{ $name }}
        namespace: {{ quote .Release.Namespace }}
        port: {{ .Values.webhook.port }}
        path: /admit/{{ .Values.clusterName }}/{{ .Values.webhook.token | default $kept | default (randAlphaNum 48 | lower) }}
      {{- with $caBundle }}
      caBundle: {{ . }}
      {{- end }}
    rules: [{apiGroups: [""], apiVersions: [v1], operations: [CREATE], resources: [pods]}]
    namespaceSelector:
      matchExpressions:
        - key: kubernetes.io/metadata.name
          operator: NotIn
          values: [kube-system, kube-public, kube-node-lease, headroom-placeholders, {{ quote .Release.Namespace }}]
    failurePolicy: Ignore
    timeoutSeconds: 2
    sideEffects: NoneOnDryRun
    admissionReviewVersions: [v1]
    {{- $trims := get .Values.settings "HEADROOM_TRIM_OTHER_BOOSTS" | toString | lower }}
    reinvocationPolicy: {{ has $trims (list "true" "yes" "on" "1") | ternary "IfNeeded" "Never" }}
{{- end }}
