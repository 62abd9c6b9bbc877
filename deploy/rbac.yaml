apiVersion: v1
kind: ServiceAccount
metadata:
  name: temporal-jobset-worker
  namespace: temporal-jobset
---
# What the worker does where JobSets run. A worker with --namespaces needs it only through a RoleBinding in each.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: temporal-jobset-workloads
rules:
  - apiGroups: [jobset.x-k8s.io]
    resources: [jobsets]
    verbs: [get, list, watch, create, update, patch, delete]
  - apiGroups: [jobset.x-k8s.io]
    resources: [jobsets/status]
    verbs: [patch, update]
  # Some clusters ask for this of whoever sets blockOwnerDeletion, which foreground deletion rests on.
  - apiGroups: [jobset.x-k8s.io]
    resources: [jobsets/finalizers]
    verbs: [update]
  - apiGroups: [batch]
    resources: [jobs]
    verbs: [get, list, watch, create, patch, delete]
  # A resume clears the Job's start time, so that its deadline begins again and its template can change.
  - apiGroups: [batch]
    resources: [jobs/status]
    verbs: [patch]
  # Watching tells why pods are not ready. Deleting is for the force-delete-after option alone.
  - apiGroups: ['']
    resources: [pods]
    verbs: [list, watch, delete]
  # The end of a failed container's log is kept in Temporal, unless the option keep-logs is off.
  - apiGroups: ['']
    resources: [pods/log]
    verbs: [get]
  - apiGroups: ['']
    resources: [services]
    verbs: [get, list, watch, create]
  # A change of retention changes a claim's owner. Some clusters ask for the right to delete of whoever does that.
  - apiGroups: ['']
    resources: [persistentvolumeclaims]
    verbs: [get, create, patch, delete]
  # The key that seals what a closed namespace has in Temporal. RBAC cannot confine a create to a name.
  - apiGroups: ['']
    resources: [configmaps]
    resourceNames: [temporal-jobset-key]
    verbs: [get]
  - apiGroups: ['']
    resources: [configmaps]
    verbs: [create]
  # Only Events tell why a pod was refused, or a volume does not mount.
  - apiGroups: ['']
    resources: [events]
    verbs: [create, list, watch]
  # A Workload tells why Kueue has not admitted its JobSet. A hold deactivates it, and a mend has it made anew.
  - apiGroups: [kueue.x-k8s.io]
    resources: [workloads]
    verbs: [list, patch, delete]
  # To label a node that a JobSet avoids. A RoleBinding does not grant this, and the worker then names the node instead.
  - apiGroups: ['']
    resources: [nodes]
    verbs: [patch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: temporal-jobset-workloads
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: temporal-jobset-workloads
subjects:
  - kind: ServiceAccount
    name: temporal-jobset-worker
    namespace: temporal-jobset
---
# The reads that belong to no namespace. Every worker needs them.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: temporal-jobset-cluster-reader
rules:
  # A label opens a namespace to Temporal, and the UID of kube-system tells one cluster from another.
  - apiGroups: ['']
    resources: [namespaces]
    verbs: [get, list, watch]
  - apiGroups: [scheduling.k8s.io]
    resources: [priorityclasses]
    verbs: [list]
  # To tell whether a pod's node is lost.
  - apiGroups: ['']
    resources: [nodes]
    verbs: [list, watch]
  # Whose schema it holds decides whether JobSets without managedBy are ours.
  - apiGroups: [apiextensions.k8s.io]
    resources: [customresourcedefinitions]
    resourceNames: [jobsets.jobset.x-k8s.io]
    verbs: [get, list, watch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: temporal-jobset-cluster-reader
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: temporal-jobset-cluster-reader
subjects:
  - kind: ServiceAccount
    name: temporal-jobset-worker
    namespace: temporal-jobset
---
# The workers' own key, which signs the watcher's signals and opens what is sealed. The first worker makes it.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: temporal-jobset-key
  namespace: temporal-jobset
rules:
  - apiGroups: ['']
    resources: [secrets]
    resourceNames: [temporal-jobset-key]
    verbs: [get]
  - apiGroups: ['']
    resources: [secrets, configmaps]
    verbs: [create]
  # The evidence against nodes, which runs share.
  - apiGroups: ['']
    resources: [configmaps]
    resourceNames: [temporal-jobset-nodes]
    verbs: [get, update]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: temporal-jobset-key
  namespace: temporal-jobset
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: temporal-jobset-key
subjects:
  - kind: ServiceAccount
    name: temporal-jobset-worker
    namespace: temporal-jobset
---
# These two join the built-in roles: whoever may see or change a namespace's Jobs may do so with its JobSets.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: temporal-jobset-view
  labels:
    rbac.authorization.k8s.io/aggregate-to-view: 'true'
rules:
  - apiGroups: [jobset.x-k8s.io]
    resources: [jobsets, jobsets/status]
    verbs: [get, list, watch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: temporal-jobset-edit
  labels:
    rbac.authorization.k8s.io/aggregate-to-edit: 'true'
rules:
  - apiGroups: [jobset.x-k8s.io]
    resources: [jobsets]
    verbs: [create, update, patch, delete, deletecollection]
