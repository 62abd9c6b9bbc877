# Asks for a node that does not exist. It is tried twice, for 3 s each, and fails with the scheduler's reason.
#
#   jobset apply -f examples/startup-timeout.yaml --watch
apiVersion: jobset.x-k8s.io/v1alpha2
kind: JobSet
metadata:
  name: startup-timeout
  annotations:
    temporal-jobset.dev/startup-timeout: 3s
spec:
  failurePolicy:
    maxRestarts: 1
  replicatedJobs:
    - name: workers
      template:
        spec:
          backoffLimit: 0
          template:
            spec:
              restartPolicy: Never
              nodeSelector:
                accelerator: none-such
              containers:
                - name: main
                  image: busybox
                  command: [echo, hello]
