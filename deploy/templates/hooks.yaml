{{- /*
`jobset install` brings the CRD, so Helm never owns it, and no uninstall can take the JobSets with it.
`jobset uninstall` runs when the workers have lost their rights, so that no Job can gain a finalizer after it.
*/}}
{{- $name := printf "%s-setup" (include "temporal-jobset.name" .) }}
{{- $hook := dict "helm.sh/hook" "pre-install,pre-upgrade,post-delete" "helm.sh/hook-weight" "-1" "helm.sh/hook-delete-policy" "before-hook-creation,hook-succeeded" }}
apiVersion: v1
kind: ServiceAccount
metadata:
  name: {{ $name }}
  namespace: {{ quote .Release.Namespace }}
  annotations: {{ toJson $hook }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ $name }}
  annotations: {{ toJson $hook }}
rules:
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
    resourceNames: [temporal-jobset]
    verbs: [get, update, delete]
  - apiGroups: [jobset.x-k8s.io]
    resources: [jobsets]
    verbs: [list]
  - apiGroups: [batch]
    resources: [jobs]
    verbs: [get, list, patch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: {{ $name }}
  annotations: {{ toJson $hook }}
roleRef: { apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: {{ $name }} }
subjects:
  - { kind: ServiceAccount, name: {{ $name }}, namespace: {{ quote .Release.Namespace }} }
{{- range $command, $when := dict "install" "pre-install,pre-upgrade" "uninstall" "post-delete" }}
{{- $pod := omit (include "temporal-jobset.pod" $ | fromYaml) "topologySpreadConstraints" }}
{{- $container := merge (dict "name" $command "args" (list $command)) (pick (first $pod.containers) "image" "env" "securityContext") }}
{{- $_ := set $container "resources" (dict "requests" (dict "cpu" "100m" "memory" "256Mi") "limits" (dict "memory" "1Gi")) }}
---
apiVersion: batch/v1
kind: Job
metadata:
  name: {{ include "temporal-jobset.name" $ }}-{{ $command }}
  namespace: {{ quote $.Release.Namespace }}
  annotations:
    helm.sh/hook: {{ $when }}
    helm.sh/hook-delete-policy: before-hook-creation,hook-succeeded
    helm.sh/hook-output-log-policy: hook-failed
spec:
  backoffLimit: 1
  template:
    spec: {{ merge (dict "containers" (list $container) "serviceAccountName" $name "restartPolicy" "Never") $pod | toJson }}
{{- end }}
