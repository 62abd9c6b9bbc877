# Never `kubectl delete -k` this: deleting the CRD deletes every JobSet, with its Jobs and pods.
# Where upstream's CRD must stay, start from examples/deploy/beside-upstream instead.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - namespace.yaml
  - crd.yaml
  - policy.yaml
  - rbac.yaml
  - worker.yaml
# A change of settings changes the ConfigMap's name, which rolls the workers.
configMapGenerator:
  - name: temporal-jobset-settings
    namespace: temporal-jobset
    literals:
      - TEMPORAL_ADDRESS=temporal-frontend.temporal:7233
      - TEMPORAL_NAMESPACE=default
