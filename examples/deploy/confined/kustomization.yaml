# Workers that serve the namespace `training` alone, and have no right to workloads anywhere else.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - ../../../deploy
  - role-binding.yaml
configMapGenerator:
  - name: temporal-jobset-settings
    namespace: temporal-jobset
    behavior: merge
    literals:
      - JOBSET_NAMESPACES=training
patches:
  - patch: |
      $patch: delete
      apiVersion: rbac.authorization.k8s.io/v1
      kind: ClusterRoleBinding
      metadata:
        name: temporal-jobset-workloads
