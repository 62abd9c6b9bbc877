# Data-parallel training under torchrun, on CPUs, that needs nobody to watch it. See docs/unattended.md.
#
#   jobset demo --pytorch
#
# That needs root. Without it, and with torchrun on PATH, `jobset sandbox --run-commands` runs this file as local
# processes, of which torchrun listens on every interface.
apiVersion: v1
kind: ConfigMap
metadata:
  name: training
data:
  train.py: |
    import hashlib, os, signal, sys, time
    import torch
    import torch.distributed as dist
    from torch import nn

    STEPS, SAVE_EVERY, CHECKPOINT = int(os.environ.get('STEPS', 300)), 50, 'checkpoints/latest.pt'

    # A handler only takes note. The ranks agree between two steps, and save together.
    told_to_stop = []
    signal.signal(signal.SIGTERM, lambda *_: told_to_stop.append(True))

    dist.init_process_group('gloo')
    rank = dist.get_rank()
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
        return loss.item()

    def save(step):
        # Weights that have diverged must not replace good ones.
        if rank == 0 and all(each.isfinite().all() for each in model.parameters()):
            torch.save((step, model.state_dict(), optimizer.state_dict()), f'{CHECKPOINT}.new')
            os.replace(f'{CHECKPOINT}.new', CHECKPOINT)
        dist.barrier()

    for step in range(done + 1, STEPS + 1):
        began = time.time()
        loss = train(step)
        stops = torch.tensor(len(told_to_stop))
        dist.all_reduce(stops)
        if rank == 0:
            print(f'step {step}/{STEPS} loss {loss:.4f} in {time.time() - began:.4f} s')
        if stops or step % SAVE_EVERY == 0:
            save(step)
        if stops:
            sys.exit(143)  # An exit with 0 would say that training is done.

    flat = nn.utils.parameters_to_vector(model.parameters()).tolist()
    print('weights', hashlib.sha256(repr(flat).encode()).hexdigest())
    dist.destroy_process_group()
---
apiVersion: jobset.x-k8s.io/v1alpha2
kind: JobSet
metadata:
  name: training
  annotations:
    temporal-jobset.dev/unattended: 'true'
spec:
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
          template:
            metadata:
              labels:
                app: training
            spec:
              terminationGracePeriodSeconds: 8 # Longer than a step and a save.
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
