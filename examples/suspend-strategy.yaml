# Has no Jobs while it is suspended, and runs all of them afresh on each resume.
#
#   jobset apply -f examples/suspend-strategy.yaml
#   kubectl get jobs
#   jobset resume suspend-strategy
apiVersion: jobset.x-k8s.io/v1alpha2
kind: JobSet
metadata:
  name: suspend-strategy
  annotations:
    temporal-jobset.dev/suspend-strategy: Recreate
spec:
  suspend: true
  replicatedJobs:
    - name: workers
      replicas: 2
      template:
        spec:
          backoffLimit: 0
          template:
            metadata:
              annotations:
                sandbox.temporal-jobset.dev/run-for: 20s
            spec:
              restartPolicy: Never
              containers:
                - name: main
                  image: busybox
                  command: [sleep, '20']
