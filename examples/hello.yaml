# Two Jobs that say hello. The sandbox starts no containers: its pods do what their annotations say.
#
#   jobset apply -f examples/hello.yaml --watch
#   jobset logs hello
apiVersion: jobset.x-k8s.io/v1alpha2
kind: JobSet
metadata:
  name: hello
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
                sandbox.temporal-jobset.dev/log: hello
            spec:
              restartPolicy: Never
              containers:
                - name: main
                  image: busybox
                  command: [echo, hello]
