# This folder is a chart as well as a kustomize base, so that both take the same files.
apiVersion: v2
name: temporal-jobset
description: Kubernetes JobSets as durable Temporal workflows
version: 0.1.0
appVersion: 0.1.0
kubeVersion: '>=1.30.0-0'
