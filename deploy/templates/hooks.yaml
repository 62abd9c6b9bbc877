{{- /*
`jobset install` brings the CRD, so Helm never owns it, and no uninstall can take the JobSets with it.
`jobset uninstall` runs when the workers have lost their rights, so that no Job can gain a finalizer after it.
Each has an account of its own: Argo CD leaves out one that is a hook both before an install and after a deletion.
*/}}
{{- range $command, $when := dict "install" "pre-install,pre-upgrade" "uninstall" "post-delete" }}
{{- $name := printf "%s-%s" (include "temporal-jobset.name" $) $command }}
{{- $hook := dict "helm.sh/hook" $when "helm.sh/hook-weight" "-1" "helm.sh/hook-delete-policy" "before-hook-creation,hook-succeeded" }}
{{- $args := list $command }}
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: {{ $name }}
  namespace: {{ quote $.Release.Namespace }}
  annotations: {{ toJson $hook }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ $name }}
  annotations: {{ toJson $hook }}
rules:
  - apiGroups: [jobset.x-k8s.io]
    resources: [jobsets]
    verbs: [list]
{{- if eq $command "install" }}
{{- $args = append $args (printf "--open=%s" (join "," $.Values.openNamespaces)) }}
  # RBAC cannot confine a create to a name.
  - apiGroups: [apiextensions.k8s.io]
    resources: [customresourcedefinitions]
    verbs: [create]
  - apiGroups: [apiextensions.k8s.io]
    resources: [customresourcedefinitions]
    resourceNames: [jobsets.jobset.x-k8s.io]
    verbs: [get, update]
  - apiGroups: [admissionregistration.k8s.io]
    resources: [validatingadmissionpolicies, validatingadmissionpolicybindings]
    verbs: [create]
  - apiGroups: [admissionregistration.k8s.io]
    resources: [validatingadmissionpolicies, validatingadmissionpolicybindings]
    resourceNames: [temporal-jobset, temporal-jobset-agent]
    verbs: [get, update]
  # It also closes those that are no longer listed, so they cannot be named here.
  - apiGroups: ['']
    resources: [namespaces]
    verbs: [list, patch]
{{- else }}
  - apiGroups: [admissionregistration.k8s.io]
    resources: [validatingadmissionpolicies, validatingadmissionpolicybindings]
    resourceNames: [temporal-jobset]
    verbs: [get, delete]
  - apiGroups: [batch]
    resources: [jobs]
    verbs: [get, list, patch]
  # Another release's workers need the policy.
  - apiGroups: [apps]
    resources: [deployments]
    verbs: [list]
{{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: {{ $name }}
  annotations: {{ toJson $hook }}
roleRef: { apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: {{ $name }} }
subjects:
  - { kind: ServiceAccount, name: {{ $name }}, namespace: {{ quote $.Release.Namespace }} }
{{- $pod := omit (include "temporal-jobset.pod" $ | fromYaml) "topologySpreadConstraints" }}
{{- $container := merge (dict "name" $command "args" $args) (pick (first $pod.containers) "image" "env" "securityContext") }}
{{- $_ := set $container "resources" (dict "requests" (dict "cpu" "100m" "memory" "256Mi") "limits" (dict "memory" "1Gi")) }}
---
apiVersion: batch/v1
kind: Job
metadata:
  name: {{ $name }}
  namespace: {{ quote $.Release.Namespace }}
  annotations:
    helm.sh/hook: {{ $when }}
    helm.sh/hook-delete-policy: before-hook-creation,hook-succeeded
    helm.sh/hook-output-log-policy: hook-succeeded,hook-failed
spec:
  backoffLimit: 1
  template:
    spec: {{ merge (dict "containers" (list $container) "serviceAccountName" $name "restartPolicy" "Never") $pod | toJson }}
{{- end }}
