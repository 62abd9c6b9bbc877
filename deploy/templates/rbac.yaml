{{- $prefix := include "temporal-jobset.name" . }}
{{- range .Files.Get "rbac.yaml" | replace "name: temporal-jobset-" (printf "name: %s-" $prefix) | replace "namespace: temporal-jobset" (printf "namespace: %q" .Release.Namespace) | splitList "\n---\n" }}
{{- $object := fromYaml . }}
{{- if and $.Values.namespaces (eq $object.kind "ClusterRoleBinding") (hasSuffix "-workloads" $object.metadata.name) }}
{{- range $.Values.namespaces }}
---
{{ merge (dict "kind" "RoleBinding" "metadata" (dict "namespace" .)) $object | toYaml }}
{{- end }}
{{- else }}
---
{{ toYaml $object }}
{{- end }}
{{- end }}
