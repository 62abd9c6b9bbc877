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
    # By the verb `agent`, agent-policy.yaml knows whom to keep to their own pod.
    verbs: [list, watch, agent]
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
