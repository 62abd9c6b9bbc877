# Run `jobset install` first. It brings the CRD, so that no `kubectl delete -k` can take the JobSets with it.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - namespace.yaml
  - rbac.yaml
  - worker.yaml
# A change of settings changes the ConfigMap's name, which rolls the workers.
configMapGenerator:
  - name: temporal-jobset-settings
    namespace: temporal-jobset
    literals:
      - TEMPORAL_ADDRESS=temporal-frontend.temporal:7233
      - TEMPORAL_NAMESPACE=default
