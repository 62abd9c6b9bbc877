/** `jobset agent`, as a process beside each simulated pod. What needs a real container is in test/nodes/. */
import { expect } from '@jest/globals';
import { existsSync, mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { unless } from '../../kube/errors.js';
import { EXIT_ANNOTATION, IN_PLACE_ATTEMPT_ANNOTATION, IN_PLACE_DISABLED_ANNOTATION } from '../../model/api/names.js';
import { pods } from '../../model/api/resources.js';
import { jobSet, runJobset, sharedSite, soloScenario } from '../support/harness.js';
import { IN_PLACE_JOB } from '../support/manifests.js';
import { setOptions } from '../support/recovery.js';
import type { Run } from '../support/run.js';
import type { Scene } from '../support/scene.js';

const { scenario } = sharedSite();
const inPlace = (role = {}, spec = {}) =>
  jobSet(
    { w: { ...IN_PLACE_JOB, ...role } },
    { failurePolicy: { maxRestarts: 2, restartStrategy: 'InPlaceRestart' }, ...spec },
  );

/** It leaves a process outside its tree, which beats too, and exits with what the test puts in a file. */
const SCRIPT = `
  beat() { echo "$JOBSET_IN_PLACE_ATTEMPT $RANK" >> beats; sleep 0.1; }
  trap 'echo "$RANK got USR1"' USR1
  trap 'exit 77' TERM
  ( (for i in $(seq 900); do [ -e end ] && exit; beat; done) >/dev/null 2>&1 & )
  until [ -s "exit-$JOBSET_IN_PLACE_ATTEMPT-$RANK" ]; do [ -e end ] && exit; beat; done
  exit $(cat "exit-$JOBSET_IN_PLACE_ATTEMPT-$RANK")`;

async function withAgents(
  { site, namespace, until }: Scene,
  run: Run,
  body: (crew) => Promise<unknown>,
  script = SCRIPT,
) {
  await run.untilReady();
  const cwd = join(site.folder, namespace);
  mkdirSync(cwd);
  const names = run
    .pods()
    .map(({ metadata }) => metadata.name)
    .sort();
  const env = { KUBECONFIG: site.info.kubeconfig, JOBSET_NAME: 'js', POD_NAMESPACE: namespace };
  const agents = names.map((name, rank) =>
    runJobset(['agent', '--', 'sh', '-c', script], { cwd, env: { ...env, POD_NAME: name, RANK: `${rank}` } }),
  );
  const beats = () =>
    existsSync(join(cwd, 'beats')) ? readFileSync(join(cwd, 'beats'), 'utf8').split('\n').slice(0, -1) : [];
  const untilAllRun = (attempt) =>
    until(`all run attempt ${attempt}`, () => names.every((_, rank) => beats().includes(`${attempt} ${rank}`)));
  const exit = (attempt, rank, code) => writeFileSync(join(cwd, `exit-${attempt}-${rank}`), `${code}`);
  try {
    await body({ names, agents, beats, untilAllRun, exit });
  } finally {
    writeFileSync(join(cwd, 'end'), '');
    for (const { child } of agents) child.kill();
    await Promise.all(agents);
  }
}

soloScenario(
  'processes restart in place without overlap, across the death of a worker, until the budget is spent',
  {},
  async (scene) => {
    const log = 'RuntimeError: of an earlier attempt\njobset agent: starting in-place attempt 1\nstep 2';
    const run = await scene.submit(inPlace({ replicas: 2, simulate: { log } }));
    await withAgents(scene, run, async ({ names, beats, untilAllRun, exit }) => {
      await untilAllRun(0);
      exit(0, 1, 3);
      await untilAllRun(1);
      await scene.site.withoutWorkers(() => Promise.resolve(exit(1, 0, 4)));
      await untilAllRun(2);
      exit(2, 1, 5);

      const report = await run.result();
      expect(report).toMatchObject({
        state: 'Failed',
        restarts: 0,
        inPlaceRestarts: 2,
        currentInPlaceRestartAttempt: 2,
      });
      expect(report.attempts).toMatchObject([
        {
          restartedInPlace: true,
          cause: { pod: names[1], exitCode: 3, lastLines: ['step 2'] },
          secondsLost: expect.any(Number),
        },
        { restartedInPlace: true, cause: { pod: names[0], exitCode: 4 } },
        { outcome: 'Failed', cause: { pod: names[1], exitCode: 5 } },
      ]);
      const attempts = beats().map((line) => line[0]);
      expect(attempts).toEqual(attempts.toSorted());
      expect(run.timesCreated()).toBe(2);
    });
  },
);

scenario(
  "under a policy that allows the attempt's number alone, as upstream's does, a restart works",
  async (scene) => {
    const { kubectl, kube, namespace: name, until } = scene;
    const matchConstraints = {
      namespaceSelector: { matchLabels: { 'kubernetes.io/metadata.name': name } },
      resourceRules: [{ apiGroups: [''], apiVersions: ['v1'], resources: ['pods'], operations: ['UPDATE'] }],
    };
    const specs = {
      ValidatingAdmissionPolicy: {
        matchConstraints,
        validations: [{ expression: `!('${EXIT_ANNOTATION}' in object.metadata.annotations)` }],
      },
      ValidatingAdmissionPolicyBinding: { policyName: name, validationActions: ['Deny'] },
    };
    for (const [kind, spec] of Object.entries(specs)) {
      await kubectl(['create', '-f', '-'], {
        input: { apiVersion: 'admissionregistration.k8s.io/v1', kind, metadata: { name }, spec },
      });
    }
    const run = await scene.submit(inPlace({ pods: 2 }));
    await withAgents(scene, run, async ({ untilAllRun, exit }) => {
      const patch = { metadata: { annotations: { [EXIT_ANNOTATION]: '' } } };
      const tryOut = () => kube.patch(pods, run.pods()[0].metadata, 'merge', patch, { query: { dryRun: 'All' } });
      await until('the policy is in force', async () => !(await unless([422], tryOut())));
      await untilAllRun(0);
      exit(0, 1, 3);
      await untilAllRun(1);
      expect(run.timesCreated()).toBe(1);
    });
  },
);

scenario('signals, output, success and an exit that the policy calls fatal pass through', async (scene) => {
  const podFailurePolicy = { rules: [{ action: 'FailJob', onExitCodes: { operator: 'In', values: [42] } }] };
  const run = await scene.submit(inPlace({ pods: 3, podFailurePolicy }));
  await withAgents(scene, run, async ({ agents, untilAllRun, exit }) => {
    await untilAllRun(0);
    agents[0].child.kill('SIGUSR1');
    await scene.until('the command has the signal', () => agents[0].output.stdout === '0 got USR1\n');
    agents[0].child.kill('SIGTERM');
    exit(0, 1, 42);
    exit(0, 2, 0);
    expect((await Promise.all(agents)).map(({ code }) => code)).toEqual([77, 42, 0]);
    expect((await run.status()).inPlaceRestarts).toBe(0);
  });
});

scenario('with restarts in place turned off, the command starts at once, and its failure is final', async (scene) => {
  const run = await scene.submit(inPlace({}, { annotations: { [IN_PLACE_DISABLED_ANNOTATION]: '' } }));
  await withAgents(scene, run, async ({ agents, untilAllRun, exit }) => {
    await untilAllRun('');
    exit('', 0, 9);
    expect((await agents[0]).code).toBe(9);
  });
});

scenario('a restart in place of 60 pods adds no more to the history than one of 2', async ({ submit, kube }) => {
  const signalsOf = async (name: string, count: number) => {
    const run = await submit(inPlace({ pods: count }, { name }));
    await run.untilReady();
    const take = (attempt: number, some) =>
      Promise.all(
        some.map(({ metadata }) =>
          kube.patch(pods, metadata, 'merge', {
            metadata: { annotations: { [IN_PLACE_ATTEMPT_ANNOTATION]: `${attempt}` } },
          }),
        ),
      );
    await take(0, run.pods());
    await run.until(({ status }) => status.currentInPlaceRestartAttempt === 0);
    await take(1, run.pods().slice(0, 1));
    await run.until(({ status }) => status.previousInPlaceRestartAttempt === 0);
    await take(1, run.pods().slice(1));
    await run.until(({ status }) => status.currentInPlaceRestartAttempt === 1);
    const { events } = await run.workflow.fetchHistory();
    const signals = events!.flatMap((event) => event.workflowExecutionSignaledEventAttributes?.input?.payloads ?? []);
    return signals.filter(({ data }) => Buffer.from(data!).includes('"gathering":{"attempt":1')).length;
  };
  // A sweep may repeat the news once.
  for (const [name, count] of [
    ['few', 2],
    ['many', 60],
  ] as const)
    expect(await signalsOf(name, count)).toBeLessThanOrEqual(4);
});

scenario('each restart in place has a number and a log', async (scene) => {
  const run = await scene.submit(inPlace({ replicas: 2, simulate: { log: 'ValueError: first' } }));
  await withAgents(scene, run, async ({ untilAllRun, exit }) => {
    await untilAllRun(0);
    exit(0, 1, 3);
    await untilAllRun(1);
    await run.simulate('w', { log: 'jobset agent: starting in-place attempt 1\nValueError: second' });
    exit(1, 1, 3);
    await untilAllRun(2);
    const print = async (...args: string[]) => (await scene.jobset([...args, 'js', '-n', scene.namespace])).stdout;
    expect(await print('history')).toMatch(/^0\.0 .*first\n0\.1 .*second\n0\.2 /m);
    const logs = await Promise.all(
      ['0.0', '0.1'].map((attempt) => print('logs', '--attempt', attempt, '--index', '1')),
    );
    expect(logs.map((text) => text.match(/first|second/g))).toEqual([['first'], ['second']]);
  });
});

const PYTHON = `
import os, signal, sitecustomize, sys, time
os.makedirs('torch_extensions/fused', exist_ok=True)
lock = os.open('torch_extensions/fused/lock', os.O_CREAT | os.O_EXCL)
signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGTERM])
print('attempt', os.environ['JOBSET_IN_PLACE_ATTEMPT'], 'has', sitecustomize.MARK, flush=True)
while signal.SIGTERM not in signal.sigpending(): time.sleep(0.1)
print('saved')`;

scenario(
  "the agent takes a Python stack, leaves the program's signals and start-up alone, and removes its build lock",
  async (scene) => {
    const run = await scene.submit(inPlace());
    await run.untilReady();
    const cwd = join(scene.site.folder, scene.namespace);
    mkdirSync(cwd);
    writeFileSync(join(cwd, 'sitecustomize.py'), "MARK = 'its own'");
    writeFileSync(join(cwd, 'fit.py'), PYTHON);
    const env = {
      KUBECONFIG: scene.site.info.kubeconfig,
      JOBSET_NAME: 'js',
      POD_NAMESPACE: scene.namespace,
      POD_NAME: run.pods()[0].metadata.name,
      PYTHONPATH: cwd,
    };
    const agent = runJobset(['agent', '--', 'python3', 'fit.py'], { cwd, env });
    let printed = '';
    agent.child.stdout.on('data', (chunk) => (printed += chunk));
    try {
      await scene.until('it runs', () => printed.includes('attempt 0 has its own'));
      scene.harms.push({ reason: 'NoProgress', attempt: 0 });
      await setOptions(run, { 'progress-timeout': '4s', 'progress-grace': '4s' });
      await scene.until('it runs again', () => printed.includes('attempt 1 has its own'));
      await setOptions(run, { 'progress-timeout': 'off' });
    } finally {
      agent.child.kill();
    }
    const { code, stdout, stderr } = await agent;
    expect([code, stdout.endsWith('saved\n')]).toEqual([0, true]);
    expect(stderr).toMatch(/jobset agent: stack .*"line":"[^"]*fit.py:7 in <module>"/);
  },
);

/** As torchrun does, the launcher kills the loaders too. The rank can save only while its loader lives. */
const LAUNCHER = `
  rank() {
    sleep 90 >/dev/null 2>&1 & loader=$!
    trap 'sleep 0.3; kill $loader && echo "saved $JOBSET_IN_PLACE_ATTEMPT $RANK" >> beats; exit' TERM
    echo $loader > loader-$RANK
    until [ -s "exit-$JOBSET_IN_PLACE_ATTEMPT-$RANK" ] || [ -e end ]; do echo "$JOBSET_IN_PLACE_ATTEMPT $RANK" >> beats; sleep 0.1; done
    kill $loader; exit 3
  }
  if [ "$LOCAL_RANK" ]; then rank; fi
  trap 'kill $(cat loader-$RANK); exit 1' TERM
  LOCAL_RANK=0 sh -c "$(tr '\\0' '\\n' < /proc/$$/cmdline | tail -n +3)" & wait $!`;

scenario(
  'ranks save with their loaders alive: before a restart in place if unattended, and on SIGTERM',
  async (scene) => {
    const run = await scene.submit(
      inPlace({ replicas: 2 }, { options: { unattended: true, 'restart-backoff': 'off' } }),
    );
    const body = async ({ agents, beats, untilAllRun, exit }) => {
      await untilAllRun(0);
      exit(0, 1, 3);
      await untilAllRun(1);
      expect(beats().filter((line) => line.startsWith('saved'))).toEqual(['saved 0 0']);
      agents[1].child.kill('SIGTERM');
      await agents[1];
      expect(beats()).toContain('saved 1 1');
    };
    await withAgents(scene, run, body, LAUNCHER);
  },
);
