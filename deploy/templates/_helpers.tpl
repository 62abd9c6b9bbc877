{{/* Names begin with the release's. As a subchart it has its parent's, so ours is added. */}}
{{- define "temporal-jobset.name" -}}
{{ contains "jobset" .Release.Name | ternary .Release.Name (printf "%s-jobset" .Release.Name) | trunc 50 | trimSuffix "-" }}
{{- end }}

{{- define "temporal-jobset.labels" -}}
app.kubernetes.io/name: temporal-jobset
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end }}

{{/* The pod of worker.yaml with the values in it, which the hooks run as well. */}}
{{- define "temporal-jobset.pod" -}}
{{- $pod := (.Files.Get "worker.yaml" | splitList "\n---\n" | first | fromYaml).spec.template.spec }}
{{- $container := omit (first $pod.containers) "envFrom" }}
{{- $_ := set $container "image" (printf "%s:%s" .Values.image.repository (.Values.image.tag | default .Chart.AppVersion)) }}
{{- $given := dict }}
{{- range .Values.env }}{{ $_ = set $given .name true }}{{ end }}
{{- $env := list }}
{{- range concat $container.env (include "temporal-jobset.env" . | fromYamlArray) }}
{{- if not (hasKey $given .name) }}{{ $env = append $env . }}{{ end }}
{{- end }}
{{- $_ = set $container "env" (concat $env .Values.env) }}
{{- $_ = set $container "resources" .Values.resources }}
{{- $_ = set $pod "containers" (list $container) }}
{{- range $field := list "priorityClassName" "nodeSelector" "tolerations" }}
{{- with get $.Values $field }}{{ $_ = set $pod $field . }}{{ end }}
{{- end }}
{{- range .Values.image.pullSecrets }}
{{- $_ = set $pod "imagePullSecrets" (append ($pod.imagePullSecrets | default list) (dict "name" .)) }}
{{- end }}
{{- toYaml $pod }}
{{- end }}

{{- define "temporal-jobset.env" -}}
{{- with .Values.temporal }}
- { name: TEMPORAL_ADDRESS, value: {{ quote .address }} }
- { name: TEMPORAL_NAMESPACE, value: {{ quote .namespace }} }
- { name: JOBSET_TASK_QUEUE, value: {{ quote .taskQueue }} }
{{- if or .tls.enabled .tls.serverName .tls.ca.secret .tls.clientSecret .apiKey.secret }}
- { name: TEMPORAL_TLS, value: 'true' }
{{- end }}
{{- with .tls.serverName }}
- { name: TEMPORAL_TLS_SERVER_NAME, value: {{ quote . }} }
{{- end }}
{{- range $name, $from := dict
  "TEMPORAL_API_KEY" .apiKey
  "TEMPORAL_TLS_SERVER_CA_CERT_DATA" .tls.ca
  "TEMPORAL_TLS_CLIENT_CERT_DATA" (dict "secret" .tls.clientSecret "key" "tls.crt")
  "TEMPORAL_TLS_CLIENT_KEY_DATA" (dict "secret" .tls.clientSecret "key" "tls.key") }}
{{- if $from.secret }}
- { name: {{ $name }}, valueFrom: { secretKeyRef: { name: {{ quote $from.secret }}, key: {{ quote $from.key }} } } }
{{- end }}
{{- end }}
{{- end }}
{{- with .Values.codec }}
{{- if or .module .secret }}
- { name: JOBSET_CODEC, value: {{ .module | default "/app/examples/codec.js" | quote }} }
{{- end }}
{{- if .secret }}
- { name: PAYLOAD_KEY, valueFrom: { secretKeyRef: { name: {{ quote .secret }}, key: {{ .key | default "key" | quote }} } } }
{{- end }}
{{- end }}
{{- $receivers := list }}
{{- range $name, $from := .Values.notify }}
{{- $variable := printf "RECEIVER_URL_%d" (len $receivers) }}
{{- $receivers = append $receivers (printf "%s=$(%s)" $name $variable) }}
- { name: {{ $variable }}, valueFrom: { secretKeyRef: { name: {{ quote $from.secret }}, key: {{ $from.key | default "url" | quote }} } } }
{{- end }}
{{- with $receivers }}
- { name: JOBSET_NOTIFY, value: {{ join "," . | quote }} }
{{- end }}
{{- with .Values.namespaces }}
- { name: JOBSET_NAMESPACES, value: {{ join "," . | quote }} }
{{- end }}
{{- end }}
