# Data-parallel training under torchrun, on CPUs, with checkpoints and the settings for a long run. Its times are
# seconds where a real run's would be minutes: see docs/recovery.md.
#
# With torchrun on PATH (conda-forge has pytorch-cpu), the sandbox runs it. torchrun listens on every interface.
#
#   jobset sandbox --run-commands
#   kubectl apply -f examples/training/jobset.yaml
#   jobset logs training -f
#
# `npm run long-run` kills a rank, freezes one and takes a node away under it.
apiVersion: v1
kind: ConfigMap
metadata:
  name: training
data:
  train.py: |
    import hashlib, os, time, traceback
    import torch
    import torch.distributed as dist
    from torch import nn

    STEPS, CHECKPOINT = 200, 'checkpoints/latest.pt'

    dist.init_process_group('gloo')
    rank = dist.get_rank()
    print(f'rank {rank} is process {os.getpid()}')
    torch.manual_seed(0)
    model = nn.Sequential(nn.Linear(8, 64), nn.Tanh(), nn.Linear(64, 1))
    optimizer = torch.optim.Adam(model.parameters(), lr=0.01)
    done = 0
    if os.path.exists(CHECKPOINT):
        done, weights, moments = torch.load(CHECKPOINT)
        model.load_state_dict(weights)
        optimizer.load_state_dict(moments)
    parallel = nn.parallel.DistributedDataParallel(model)


    def train(step):
        # A batch depends on the step and the rank alone, so a step that is done again gives the same weights.
        x = torch.randn(256, 8, generator=torch.Generator().manual_seed(step * 1000 + rank))
        loss = nn.functional.mse_loss(parallel(x), x.sin().sum(1, keepdim=True))
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        time.sleep(0.1)  # Stands for a larger model.
        if rank == 0 and step % 10 == 0:
            torch.save((step, model.state_dict(), optimizer.state_dict()), f'{CHECKPOINT}.new')
            os.replace(f'{CHECKPOINT}.new', CHECKPOINT)
            print(f'step {step} loss {loss.item():.4f}')


    try:
        for step in range(done + 1, STEPS + 1):
            train(step)
    except RuntimeError:
        # In the sandbox a lost node closes its connections, and a real one does not. Wait, as this rank would there.
        traceback.print_exc()
        time.sleep(60)
        raise
    flat = nn.utils.parameters_to_vector(model.parameters()).tolist()
    print('weights', hashlib.sha256(repr(flat).encode()).hexdigest())
    dist.destroy_process_group()
---
apiVersion: jobset.x-k8s.io/v1alpha2
kind: JobSet
metadata:
  name: training
  annotations:
    temporal-jobset.dev/progress-pattern: '^step \d+'
    temporal-jobset.dev/progress-timeout: 15s
    temporal-jobset.dev/progress-grace: 2m
    temporal-jobset.dev/node-failure-timeout: 5s
    temporal-jobset.dev/force-delete-after: 2s
    temporal-jobset.dev/avoid-node-after: '2'
    temporal-jobset.dev/restart-window: 1h
    temporal-jobset.dev/hold-on-failure: 10m
spec:
  failurePolicy:
    maxRestarts: 3
    restartStrategy: BlockingRestart
  volumeClaimPolicies:
    - templates:
        - metadata:
            name: checkpoints
          spec:
            accessModes: [ReadWriteMany]
            resources:
              requests:
                storage: 10Mi
  replicatedJobs:
    - name: ranks
      template:
        spec:
          parallelism: 2
          completions: 2
          backoffLimit: 0
          template:
            metadata:
              labels:
                app: training
            spec:
              restartPolicy: Never
              terminationGracePeriodSeconds: 8
              # What a real cluster adds by itself.
              tolerations:
                - { key: node.kubernetes.io/unreachable, operator: Exists, effect: NoExecute, tolerationSeconds: 300 }
              affinity:
                podAntiAffinity:
                  requiredDuringSchedulingIgnoredDuringExecution:
                    - topologyKey: kubernetes.io/hostname
                      labelSelector:
                        matchLabels:
                          app: training
              volumes:
                - name: code
                  configMap:
                    name: training
              containers:
                - name: main
                  image: pytorch/pytorch:latest
                  workingDir: /
                  volumeMounts:
                    - { name: code, mountPath: /code }
                    - { name: checkpoints, mountPath: /checkpoints }
                  env:
                    - { name: OMP_NUM_THREADS, value: '1' }
                    - { name: POD_IP, valueFrom: { fieldRef: { fieldPath: status.podIP } } }
                  command: [sh, -c]
                  args:
                    - |
                      master=training-ranks-0-0.training
                      # The sandbox's processes share one machine, and have no DNS.
                      if [ "$POD_IP" = 127.0.0.1 ]; then master=$POD_IP; export GLOO_SOCKET_IFNAME=lo; fi
                      exec torchrun --nnodes 2 --node-rank "$JOB_COMPLETION_INDEX" --master-addr $master code/train.py
