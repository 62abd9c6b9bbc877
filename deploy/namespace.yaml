apiVersion: v1
kind: Namespace
metadata:
  name: temporal-jobset
  labels:
    pod-security.kubernetes.io/enforce: restricted
