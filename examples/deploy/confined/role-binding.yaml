# One of these for each namespace in JOBSET_NAMESPACES.
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: temporal-jobset-workloads
  namespace: training
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: temporal-jobset-workloads
subjects:
  - kind: ServiceAccount
    name: temporal-jobset-worker
    namespace: temporal-jobset
