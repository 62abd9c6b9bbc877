# Restarts although its pod's node has died. Within 30 s of applying it, kill the node that the pod is on:
#
#   jobset apply -f examples/force-delete-after.yaml
#   kubectl get pods -o wide
#   kubectl annotate node NODE sandbox.temporal-jobset.dev/down=true
#   jobset describe force-delete-after
apiVersion: jobset.x-k8s.io/v1alpha2
kind: JobSet
metadata:
  name: force-delete-after
  annotations:
    temporal-jobset.dev/force-delete-after: 5s
spec:
  failurePolicy:
    maxRestarts: 1
    restartStrategy: BlockingRestart
  replicatedJobs:
    - name: workers
      template:
        spec:
          backoffLimit: 0
          template:
            metadata:
              annotations:
                sandbox.temporal-jobset.dev/run-for: 30s
            spec:
              restartPolicy: Never
              terminationGracePeriodSeconds: 2
              containers:
                - name: main
                  image: busybox
                  command: [sleep, '30']
