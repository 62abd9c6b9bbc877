# Would run for an hour, and fails with DeadlineExceeded after 5 s.
#
#   jobset apply -f examples/deadline.yaml --watch
apiVersion: jobset.x-k8s.io/v1alpha2
kind: JobSet
metadata:
  name: deadline
  annotations:
    temporal-jobset.dev/deadline: 5s
spec:
  replicatedJobs:
    - name: workers
      replicas: 2
      template:
        spec:
          backoffLimit: 0
          template:
            metadata:
              annotations:
                sandbox.temporal-jobset.dev/run-for: 1h
            spec:
              restartPolicy: Never
              containers:
                - name: main
                  image: busybox
                  command: [sleep, '3600']
