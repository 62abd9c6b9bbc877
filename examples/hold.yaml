# Runs out of memory, and is held for an hour in place of failing. docs/recovery.md mends it.
# In the sandbox its first attempt fails and its second succeeds, whatever the batch size.
apiVersion: jobset.x-k8s.io/v1alpha2
kind: JobSet
metadata:
  name: hold
  annotations:
    temporal-jobset.dev/hold-on-failure: 1h
spec:
  failurePolicy:
    maxRestarts: 0
  replicatedJobs:
    - name: workers
      template:
        spec:
          backoffLimit: 0
          template:
            metadata:
              annotations:
                sandbox.temporal-jobset.dev/exit-reason: OOMKilled
                sandbox.temporal-jobset.dev/fail-attempts: '1'
            spec:
              restartPolicy: Never
              containers:
                - name: main
                  image: example.com/trainer
                  command: [python, train.py, --batch=4096]
