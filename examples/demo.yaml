# Four workers count the primes below 100 million, in ten steps that they take together, and a driver checks the sum.
# One worker crashes on the first attempt. All are restarted, and go on from their checkpoints.
#
# `jobset demo` runs this with local processes. Paths are relative to `workingDir`, so they also hold in the sandbox.
apiVersion: jobset.x-k8s.io/v1alpha2
kind: JobSet
metadata:
  name: primes
spec:
  failurePolicy:
    maxRestarts: 2
    # No process of the old attempt may still write a checkpoint when the new one reads it.
    restartStrategy: BlockingRestart
  volumeClaimPolicies:
    - templates:
        - metadata:
            name: checkpoints
          spec:
            accessModes: [ReadWriteMany]
            resources:
              requests:
                storage: 1Mi
  replicatedJobs:
    - name: driver
      template:
        spec:
          backoffLimit: 0
          template:
            spec:
              restartPolicy: Never
              containers:
                - name: driver
                  image: node:20-alpine
                  workingDir: /
                  volumeMounts:
                    - { name: checkpoints, mountPath: /checkpoints }
                  command: [node, --input-type=module, --eval]
                  args:
                    - |
                      import { readdirSync, readFileSync } from 'node:fs';
                      import { setTimeout as sleep } from 'node:timers/promises';

                      const [WORKERS, STEPS, KNOWN] = [4, 10, 5_761_455];

                      process.on('SIGTERM', async () => {
                        console.log('told to stop; taking 2 s, which the next attempt must wait out');
                        await sleep(2000);
                        process.exit(143);
                      });

                      const saved = () => readdirSync('checkpoints').filter((file) => file.endsWith('.count'));
                      console.log(`waiting for ${WORKERS * STEPS} checkpoints; ${saved().length} are there`);
                      while (saved().length < WORKERS * STEPS) await sleep(100);

                      const total = saved().reduce((sum, file) => sum + Number(readFileSync(`checkpoints/${file}`)), 0);
                      const verdict = total === KNOWN ? 'which is the known value' : `but the known value is ${KNOWN}`;
                      console.log(`result: ${total} primes below 100000000, ${verdict}`);
                      process.exitCode = total === KNOWN ? 0 : 1;
    - name: workers
      replicas: 4
      template:
        spec:
          backoffLimit: 0
          template:
            spec:
              restartPolicy: Never
              containers:
                - name: worker
                  image: node:20-alpine
                  workingDir: /
                  volumeMounts:
                    - { name: checkpoints, mountPath: /checkpoints }
                  env:
                    - name: RANK
                      valueFrom:
                        fieldRef:
                          fieldPath: metadata.labels['jobset.sigs.k8s.io/job-index']
                    - name: ATTEMPT
                      valueFrom:
                        fieldRef:
                          fieldPath: metadata.labels['jobset.sigs.k8s.io/restart-attempt']
                  command: [node, --input-type=module, --eval]
                  args:
                    - |
                      import { existsSync, renameSync, writeFileSync } from 'node:fs';
                      import { setTimeout as sleep } from 'node:timers/promises';

                      const [RANKS, STEPS, SLICE] = [[0, 1, 2, 3], 10, 2_500_000];
                      const rank = Number(process.env.RANK);
                      const checkpoint = (step, of = rank) => `checkpoints/step-${step}-rank-${of}.count`;

                      // A container's first process ignores SIGTERM unless it has a handler.
                      process.on('SIGTERM', () => process.exit(143));

                      function countPrimes(from, to) {
                        const composite = new Uint8Array(to - from);
                        for (let n = 2; n * n < to; n += n === 2 ? 1 : 2) {
                          for (let m = Math.max(n, Math.ceil(from / n)) * n; m < to; m += n) composite[m - from] = 1;
                        }
                        let count = 0;
                        for (let n = Math.max(from, 2); n < to; n++) count += 1 - composite[n - from];
                        return count;
                      }

                      let step = 0;
                      while (existsSync(checkpoint(step))) step++;
                      console.log(step === 0 ? 'starting from nothing' : `resuming from the checkpoint of step ${step}`);

                      for (; step < STEPS; step++) {
                        // Like the ranks of a training run, none gets ahead of the others.
                        do await sleep(400);
                        while (step > 0 && !RANKS.every((other) => existsSync(checkpoint(step - 1, other))));

                        if (rank === 2 && step === 5 && process.env.ATTEMPT === '0') {
                          console.error(`crashing after step ${step}, on purpose`);
                          process.exit(1);
                        }
                        const from = (step * RANKS.length + rank) * SLICE;
                        writeFileSync(`${checkpoint(step)}.part`, String(countPrimes(from, from + SLICE)));
                        renameSync(`${checkpoint(step)}.part`, checkpoint(step));
                      }
                      console.log(`finished all ${STEPS} steps`);
