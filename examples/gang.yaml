# Four ranks that live and die together. A crash restarts all of them, three times at most.
# A preemption, a drain or a lost node restarts them too, and spends none of the three.
#
# In the sandbox it runs for a minute. Meanwhile, kill the node of one of its pods:
#
#   jobset apply -f examples/gang.yaml
#   kubectl get pods -o wide
#   kubectl annotate node NODE sandbox.temporal-jobset.dev/down=true
#   jobset history gang
apiVersion: jobset.x-k8s.io/v1alpha2
kind: JobSet
metadata:
  name: gang
  annotations:
    # A Job with a podFailurePolicy waits for an evicted pod to stop, which on a dead node it never does.
    temporal-jobset.dev/node-failure-timeout: 5s
    # A pod on a dead node never stops by itself. Behind a partition its process may live on, so in production give
    # the node time to come back: minutes, not seconds.
    temporal-jobset.dev/force-delete-after: 5s
    temporal-jobset.dev/restart-backoff: 2s
spec:
  failurePolicy:
    maxRestarts: 3
    # No rank of the old attempt may still write a checkpoint when the new one reads it.
    restartStrategy: BlockingRestart
    rules:
      - name: disrupted
        action: RestartJobSetAndIgnoreMaxRestarts
        onJobFailureReasons: [PodFailurePolicy]
      - name: nodeLost
        action: RestartJobSetAndIgnoreMaxRestarts
        onJobFailureReasons: [NodeLost]
  replicatedJobs:
    - name: workers
      template:
        spec:
          parallelism: 4
          completions: 4
          # With `restartPolicy: Never`, this makes the first pod to fail take its Job, and so the gang, with it.
          backoffLimit: 0
          podFailurePolicy:
            rules:
              - action: FailJob
                onPodConditions:
                  - type: DisruptionTarget
          template:
            metadata:
              annotations:
                sandbox.temporal-jobset.dev/run-for: 1m
            spec:
              restartPolicy: Never
              terminationGracePeriodSeconds: 5
              containers:
                - name: main
                  image: busybox
                  command: [sh, -c, 'echo rank $JOB_COMPLETION_INDEX; sleep 60']
