{{- /* files/crds links to capacity/crds. */}}
{{- if .Values.crds.install }}
{{- range $path, $_ := .Files.Glob "files/crds/*.yaml" }}
{{- $crd := $.Files.Get $path | fromYaml }}
{{- $exists := lookup $crd.apiVersion $crd.kind "" $crd.metadata.name }}
{{- /* A tool that only renders the chart has no lookup, and passes the cluster's API versions. */}}
{{- range $crd.spec.versions }}
{{- $exists = or $exists ($.Capabilities.APIVersions.Has (printf "%s/%s/%s" $crd.spec.group .name $crd.spec.names.kind)) }}
{{- end }}
{{- if not $exists }}
{{- /* Deleting a CRD deletes its objects, so no upgrade, uninstall or sync may. */}}
{{- $keep := dict "helm.sh/resource-policy" "keep" "argocd.argoproj.io/sync-options" "Prune=false,Delete=false" }}
{{- /* The next render lacks it, which must not count as out of sync. */}}
{{- $_ := set $keep "argocd.argoproj.io/compare-options" "IgnoreExtraneous" }}
---
{{ merge $crd (dict "metadata" (dict "annotations" $keep)) | toYaml }}
{{- end }}
{{- end }}
{{- end }}
