# What `jobset agent` needs, in each namespace whose JobSets restart in place: kubectl apply -n NAMESPACE -f agent.yaml
# Pods that have a service account of their own need it among the subjects.
apiVersion: v1
kind: ServiceAccount
metadata:
  name: jobset-agent
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: jobset-agent
rules:
  - apiGroups: [jobset.x-k8s.io]
    resources: [jobsets]
    verbs: [list, watch]
  # An agent annotates its own pod, but a Role cannot say that: this allows patching any pod of the namespace.
  - apiGroups: ['']
    resources: [pods]
    verbs: [patch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: jobset-agent
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: jobset-agent
subjects:
  - kind: ServiceAccount
    name: jobset-agent
