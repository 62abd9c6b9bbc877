# Fails three times, waits 1 s, 2 s and 3 s before the next attempts, and then completes.
#
#   jobset apply -f examples/restart-backoff.yaml --watch
#   jobset history restart-backoff
apiVersion: jobset.x-k8s.io/v1alpha2
kind: JobSet
metadata:
  name: restart-backoff
  annotations:
    temporal-jobset.dev/restart-backoff: 1s
    temporal-jobset.dev/restart-backoff-max: 3s
spec:
  failurePolicy:
    maxRestarts: 5
  replicatedJobs:
    - name: workers
      template:
        spec:
          backoffLimit: 0
          template:
            metadata:
              annotations:
                sandbox.temporal-jobset.dev/run-for: 200ms
                sandbox.temporal-jobset.dev/fail-attempts: '3'
                sandbox.temporal-jobset.dev/log: cannot reach the data store
            spec:
              restartPolicy: Never
              containers:
                - name: main
                  image: busybox
                  command: [sh, -c, '[ $ATTEMPT -ge 3 ] || { echo cannot reach the data store; exit 1; }']
                  env:
                    - name: ATTEMPT
                      valueFrom:
                        fieldRef:
                          fieldPath: metadata.labels['jobset.sigs.k8s.io/restart-attempt']
