{{- $labels := include "temporal-jobset.labels" . | fromYaml }}
{{- $metadata := dict "name" (include "temporal-jobset.name" .) "namespace" .Release.Namespace "labels" (merge (dict) .Values.monitoring.labels $labels) }}
{{- if and .Values.monitoring.podMonitor (.Capabilities.APIVersions.Has "monitoring.coreos.com/v1/PodMonitor") }}
---
apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata: {{ toJson $metadata }}
spec:
  selector:
    matchLabels: {{ toJson $labels }}
  podMetricsEndpoints:
    # The label `namespace` of our metrics is the JobSet's.
    - { port: metrics, honorLabels: true }
{{- end }}
{{- if and .Values.monitoring.alerts (.Capabilities.APIVersions.Has "monitoring.coreos.com/v1/PrometheusRule") }}
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata: {{ toJson $metadata }}
spec:
{{- .Files.Get "alerts.yaml" | nindent 2 }}
{{- end }}
