import { describe, expect, test } from '@jest/globals';
import { concludeInPlace, jobsDigest } from '../../model/pods/in-place.js';
import { isFatalExit } from '../../model/policy/fatal-exit.js';
import { withAgent } from '../../model/render/agent.js';
import { validate } from '../../model/validation/validate.js';
import { jobSet } from '../support/manifests.js';

describe('what the watcher concludes', () => {
  const jobs = [{ uid: 'j', parallelism: 2 }];
  const pod = (inPlaceAttempt?: number, more = {}): any => ({
    name: 'p',
    job: 'j',
    phase: 'Running',
    inPlaceAttempt,
    ...more,
  });
  const isComplete = (...pods) => concludeInPlace(jobs, pods, 0)?.gathering?.complete === jobsDigest(jobs);

  test('of pods that run the current attempt there is nothing to say', () => {
    expect(concludeInPlace(jobs, [pod(0), pod(0)], 0)).toBeUndefined();
  });

  test.each([
    ['all have the attempt', true, [pod(1), pod(1)]],
    ['one that failed has been replaced', true, [pod(0, { phase: 'Failed' }), pod(1), pod(1)]],
    ['one has yet to follow', false, [pod(1), pod(0)]],
    ['one has no agent yet', false, [pod(1), pod()]],
    ['one is missing', false, [pod(1)]],
    ['one is being deleted', false, [pod(1), pod(1, { phase: 'Terminating' })]],
    ['a pod has outlived its Job', false, [pod(1), pod(1), pod(0, { job: 'old', phase: 'Terminating' })]],
  ])('when %s, that the barrier may lift is %s', (_, expected, pods) => expect(isComplete(...pods)).toBe(expected));
});

test.each([
  [1, 'main', false],
  [2, 'main', true],
  [3, 'main', false],
  [3, 'other', true],
  [9, 'main', true],
])('the first rule that matches exit code %i of %s makes it fatal: %s', (code, container, fatal) => {
  const rules = [
    { action: 'Ignore', onPodConditions: [{ type: 'DisruptionTarget', status: 'True' }] },
    { action: 'Count', onExitCodes: { operator: 'In', values: [1] } },
    { action: 'FailJob', onExitCodes: { operator: 'In', values: [3], containerName: 'other' } },
    { action: 'FailJob', onExitCodes: { operator: 'NotIn', values: [3] } },
  ];
  expect(isFatalExit({ rules }, container, code)).toBe(fatal);
});

describe('--agent', () => {
  const containers = [
    { name: 'proxy', image: 'proxy' },
    { name: 'main', image: 'train', command: ['python'], args: ['train.py'] },
  ];
  const given = (annotations = {}) => jobSet({ w: { pod: { containers, annotations } } });

  test('wraps the default container, gives a valid manifest, and does nothing the second time', () => {
    const { manifest, problems } = withAgent(given({ 'kubectl.kubernetes.io/default-container': 'main' }), {
      image: 'image',
      inPlace: true,
    });
    const [proxy, main] = manifest.spec.replicatedJobs![0]!.template.spec.template.spec!.containers;
    expect([problems, validate(manifest), proxy]).toEqual([[], [], containers[0]]);
    expect([main!.command!.slice(-2), main!.args]).toEqual([['/jobset-agent/init.sh', 'python'], ['train.py']]);
    expect(withAgent(manifest, { image: 'image', inPlace: true }).manifest).toEqual(manifest);
  });

  test('with --no-in-place leaves the strategy and the Job as they are', () => {
    const plain = given({ 'kubectl.kubernetes.io/default-container': 'main' });
    const { spec } = withAgent(plain, { image: 'image', inPlace: false }).manifest;
    const { backoffLimit, template } = spec.replicatedJobs![0]!.template.spec;
    expect([spec.failurePolicy, backoffLimit, template.spec!.initContainers![0]!.name]).toEqual([
      undefined,
      0,
      'jobset-agent',
    ]);
  });

  test('names a container whose command only its image knows', () => {
    expect(withAgent(given(), { image: 'image', inPlace: true }).problems).toMatchObject([
      { path: expect.stringMatching(/containers.0..command$/) },
    ]);
  });

  test('names what is wrong with a manifest that it cannot read', () => {
    expect(withAgent({ ...given(), spec: undefined } as any, { image: 'image', inPlace: true }).problems).toMatchObject(
      [{ path: 'spec' }],
    );
  });
});
