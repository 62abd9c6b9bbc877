{{- $name := printf "%s-worker" (include "temporal-jobset.name" .) }}
{{- $labels := include "temporal-jobset.labels" . | fromYaml }}
{{- $pod := include "temporal-jobset.pod" . | fromYaml }}
{{- $_ := set $pod "serviceAccountName" $name }}
{{- $worker := first $pod.containers }}
{{- range $option, $value := .Values.defaults }}
{{- /* Kubernetes takes $$ in an argument for $, and $(NAME) for a variable. */}}
{{- $_ = set $worker "args" (append $worker.args (printf "--default=%s=%v" $option $value | replace "$" "$$")) }}
{{- end }}
{{- range .Files.Get "worker.yaml" | splitList "\n---\n" }}
{{- $object := fromYaml . }}
{{- $_ = set $object "metadata" (dict "name" $name "namespace" $.Release.Namespace "labels" $labels) }}
{{- $_ = set $object.spec.selector "matchLabels" $labels }}
{{- if eq $object.kind "Deployment" }}
{{- $_ = set $object.spec "replicas" $.Values.replicas }}
{{- $_ = set $object.spec.template.metadata "labels" $labels }}
{{- $_ = set $object.spec.template "spec" $pod }}
{{- end }}
---
{{ toYaml $object }}
{{- end }}
