# The README's manifest: four ranks under torchrun that need nobody to watch them. Put in your image and your script.
#
#   npm start -- examples/train.yaml    # on simulated pods
apiVersion: jobset.x-k8s.io/v1alpha2
kind: JobSet
metadata:
  name: train
  annotations:
    temporal-jobset.dev/unattended: 'true'
spec:
  replicatedJobs:
    - name: ranks
      template:
        spec:
          parallelism: 4
          completions: 4
          template:
            spec:
              containers:
                - name: main
                  image: example.com/trainer
                  command: [torchrun, --nnodes=4, --node-rank=$(JOB_COMPLETION_INDEX)]
                  args: [--master-addr=train-ranks-0-0.train, train.py]
