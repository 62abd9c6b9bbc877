/** The chart's whole life, on a cluster that has nothing of ours. */
import { expect, test } from '@jest/globals';
import { Kube } from '../../kube/client.js';
import { CRD_NAME } from '../../model/api/names.js';
import { crds, jobs, jobSets } from '../../model/api/resources.js';
import { packageFile } from '../../sandbox/paths.js';
import { succeeded, until } from '../support/commands.js';
import { useHelm } from '../support/helm.js';
import { runProgram } from '../support/programs.js';
import { sandbox } from '../support/sandbox.js';
import { Site } from '../support/site.js';
import { additionsTo, awaitFile, jobSet, running, shell } from './harness.js';

const { info } = sandbox();
const runHelm = useHelm();
const helm = async (args: string[], values?: object) =>
  succeeded(await runHelm([...args, '--namespace=jobset-system', '--wait', '--timeout=100s'], values));
const failurePolicy = { maxRestarts: 1, restartStrategy: 'BlockingRestart' };
const crashesOnce = (file: string) => running(shell(`[ $ATTEMPT = 1 ] && exit; ${awaitFile(file)}; exit 1`));

test('install, a restart, an upgrade in the middle of another, and uninstall', async () => {
  const site = await Site.open(info, { workers: 0, clusterWide: true });
  const kube = new Kube({ kubeconfig: info.kubeconfig });
  const kubectl = async (...args: string[]) =>
    succeeded(await runProgram(`${info.bin}/kubectl`, ['--cache-dir', site.folder, ...args], { env: site.env }));
  const values = { temporal: { taskQueue: site.taskQueue }, resources: { requests: { cpu: '100m' } } };
  try {
    const files = ['crd', 'policy', 'agent-policy', 'rbac'].map(
      (name) => `--filename=${packageFile(`deploy/${name}.yaml`)}`,
    );
    await kubectl('delete', '--ignore-not-found', ...files);
    await helm(['install', 'jobset', packageFile('deploy'), '--create-namespace'], values);

    await site.play(async (scene) => {
      const { shared } = additionsTo(scene);
      const first = await scene.submit(jobSet({ w: crashesOnce('first') }, { name: 'first', failurePolicy }), 'client');
      const slowToStop = shell(
        `[ $ATTEMPT = 1 ] && exit; trap 'echo told > /shared/stopping' TERM; ${awaitFile('stop')}`,
      );
      const slow = running(slowToStop, { pod: { terminationGracePeriodSeconds: 300 } });
      const second = await scene.submit(jobSet({ w: crashesOnce('second'), slow }, { name: 'second', failurePolicy }));
      shared.write('first');
      expect(await first.result()).toMatchObject({ state: 'Completed', restarts: 1 });

      await second.untilReady();
      shared.write('second');
      await scene.until('the restart waits for the slow pod', () => shared.lines('stopping').length > 0);
      await helm(['upgrade', 'jobset', packageFile('deploy')], { ...values, defaults: { 'restart-backoff': '1s' } });
      expect(second.timesCreated()).toBe(2);
      shared.write('stop');
      expect(await second.result()).toMatchObject({ state: 'Completed', attempts: [{ outcome: 'Restarted' }, {}] });

      for (const [role, verbs] of Object.entries({ view: 'list', edit: 'create' })) {
        await scene.kubectl(['create', 'rolebinding', role, `--clusterrole=${role}`, `--user=${role}`]);
        expect(await scene.kubectl(['auth', 'can-i', verbs, 'jobsets', `--as=${role}`])).toBe('yes\n');
      }
    });

    const left = { namespace: 'default', name: 'left' };
    const job = () => kube.get(jobs, { ...left, name: 'left-w-0' });
    const { metadata } = await kube.create(
      jobSets,
      { namespace: left.namespace },
      jobSet({ w: { pod: { nodeSelector: { no: 'node' } } } }, { name: left.name }),
    );
    await until(async () => (await job())?.metadata.finalizers, 'a Job has our finalizer');
    await helm(['uninstall', 'jobset']);
    expect(await kube.get(crds, { name: CRD_NAME })).toBeDefined();
    expect((await kube.get(jobSets, left))!.metadata).not.toHaveProperty('deletionTimestamp');
    expect((await job())!.metadata).not.toHaveProperty('finalizers');
    const names = await kubectl('get', 'clusterroles,clusterrolebindings,validatingadmissionpolicies', '--output=name');
    // The agents keep their Roles, which only this policy confines.
    expect(names.match(/[^/\n]*jobset.*/g)).toEqual(['temporal-jobset-agent']);
    await kube.delete(jobSets, metadata);
    await until(async () => !(await job()), 'the Job has gone with no worker');
  } finally {
    kube.close();
    await site.close();
  }
}, 400_000);
