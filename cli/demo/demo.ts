/** Runs our example, or the user's manifest, from nothing to its end. */
import { JobSetClient, type JobSetHandle, JobSetNotFoundError } from '../../client/index.js';
import { readManifests } from '../../client/manifests/read.js';
import { count } from '../../model/text.js';
import type { SandboxInfo } from '../../sandbox/info.js';
import { applyObject } from '../../sandbox/kubectl.js';
import { ensureNamespace } from '../../sandbox/namespace.js';
import { SANDBOX_PREFIX } from '../../sandbox/node/settings.js';
import { defaultDir, packageFile } from '../../sandbox/paths.js';
import { NODE_IMAGE } from '../../sandbox/real/images.js';
import type { RealNodes } from '../../sandbox/real/settings.js';
import { temporalEnv } from '../../sandbox/sandbox.js';
import { withoutSettings } from '../../sandbox/service.js';
import { CommandError } from '../errors.js';
import { explained, type Input, inputsOf } from '../inputs.js';
import { untilInterrupted } from '../interruption.js';
import { shellWord } from '../shell.js';
import { note, print, printable } from '../terminal.js';
import { Narrator } from './narrator.js';
import { findStage, type Stage } from './stage.js';
import { HOST_PATHS, installTorch, TORCH, withTorch } from '../../sandbox/pytorch.js';
import { goodputLines } from '../format/steps.js';

const EXAMPLE_NAMESPACE = 'jobset-demo';
/** On a JobSet that a demo made, and that the next demo may therefore replace. */
const MADE_BY_DEMO = `${SANDBOX_PREFIX}demo`;
const INTERRUPTED = 130;

type Choices = Readonly<{ dir?: string; realNodes?: RealNodes; pytorch?: boolean }>;

export async function demo(given: string | undefined, { dir, pytorch, ...choices }: Choices): Promise<void> {
  // The user's settings name their own servers, task queue and codec.
  process.env = withoutSettings(process.env);
  const file = given ?? (pytorch ? packageFile('examples/training/jobset.yaml') : undefined);
  const example = file === undefined;
  const realNodes = choices.realNodes && {
    ...choices.realNodes,
    ...(pytorch && { hostPaths: [...(choices.realNodes.hostPaths ?? []), ...HOST_PATHS] }),
  };
  const { jobSets, others, warnings } = await readManifests([file ?? packageFile('examples/demo.yaml')]);
  for (const line of warnings) note(line);
  const inputs = await inputsOf(jobSets, { defaultNamespace: example ? EXAMPLE_NAMESPACE : 'default' }, false);
  if (given === undefined) inputs.forEach(keepNoCheckpoints);
  if (example && realNodes) inputs.forEach(useOwnNode);
  if (pytorch) {
    note(`PyTorch comes from conda-forge, into ${TORCH} (once)`);
    installTorch();
    inputs.forEach(useOwnTorch);
  }
  const namespaces = [...new Set(inputs.map(({ manifest }) => manifest.metadata.namespace))];
  const signal = untilInterrupted();
  let stage: Stage | undefined;
  try {
    stage = await findStage(dir, { namespaces, commands: example && !realNodes, realNodes }, signal);
    for (const namespace of namespaces) await ensureNamespace(stage.info, namespace);
    for (const object of others) note(await applyObject(stage.info, object));
    await perform(stage, inputs, example, signal);
  } catch (error) {
    throw signal.aborted ? new CommandError('', INTERRUPTED) : error;
  } finally {
    await stage?.stop?.();
  }
}

/** The next demo would resume from them, and have nothing left to show. */
function keepNoCheckpoints({ manifest }: Input): void {
  for (const policy of manifest.spec.volumeClaimPolicies ?? []) policy.retentionPolicy = { whenDeleted: 'Delete' };
}

/** Real nodes cannot pull the example's image, and have one with this machine's Node.js. */
function useOwnNode({ manifest }: Input): void {
  const containers = (manifest.spec.replicatedJobs ?? []).flatMap(
    ({ template }) => template.spec?.template.spec?.containers ?? [],
  );
  for (const container of containers) container.image = NODE_IMAGE;
}

function useOwnTorch({ manifest }: Input): void {
  for (const { template } of manifest.spec.replicatedJobs ?? []) {
    const pod = template.spec.template;
    pod.spec &&= withTorch(pod.spec);
  }
}

async function perform(stage: Stage, inputs: Input[], example: boolean, interrupted: AbortSignal): Promise<void> {
  const { info } = stage;
  Object.assign(process.env, temporalEnv(info));
  // Through a workflow client where that is safe, as the demo is there to show it.
  const via = info.gated ? 'temporal' : 'kubernetes';
  const client = await JobSetClient.connect({ via, kubeconfig: info.kubeconfig, signal: interrupted });
  const handles: JobSetHandle[] = [];
  try {
    for (const input of inputs) handles.push(await applyAnew(client, input, interrupted));
    note(`Follow it live at ${pages(info, handles).join(' ')}`);
    note('');
    if (example) note('Four workers count primes and a driver checks the sum. One worker is going to crash.');
    else if (!info.realNodes)
      note('Pods are simulated: each succeeds after a second, unless its annotations say otherwise.');
    await narrate(handles, info, interrupted);
  } finally {
    await client.close();
    if (handles.length > 0) pointToUi(stage, handles);
  }
}

/** A finished JobSet never runs again, so the one from the last demo has to go first. */
async function applyAnew(client: JobSetClient, input: Input, signal: AbortSignal): Promise<JobSetHandle> {
  const { metadata } = input.manifest;
  const earlier = client.handle(metadata.name, metadata);
  try {
    if (!(await earlier.get({ signal })).metadata.annotations?.[MADE_BY_DEMO]) {
      const advice = 'delete it, or give another --dir';
      throw new CommandError(`the sandbox has a JobSet ${metadata.name} that no demo made; ${advice}`);
    }
    note(`Deleting ${metadata.name}, which is left from the last demo`);
    await earlier.delete({ cascade: 'foreground', wait: true, signal });
  } catch (error) {
    if (!(error instanceof JobSetNotFoundError)) throw error;
  }
  const annotations = { ...metadata.annotations, [MADE_BY_DEMO]: 'true' };
  return explained(input, client.apply({ ...input.manifest, metadata: { ...metadata, annotations } }, { signal }));
}

async function narrate(handles: JobSetHandle[], { kubeconfig }: SandboxInfo, signal: AbortSignal): Promise<void> {
  const narrator = new Narrator();
  const [outputs] = await Promise.all([
    Promise.all(handles.map((handle) => narrator.output(handle, kubeconfig, signal))),
    Promise.all(handles.map((handle) => narrator.steps(handle, signal))),
  ]);
  print('');
  for (const [i, handle] of handles.entries()) {
    const { name, state, restarts, time, progress } = await handle.result({ signal });
    print(`${name}: ${state} after ${count(restarts, 'restart')}`);
    if (time?.split) print(`Goodput: ${goodputLines(time, progress).join('; ')}`);
    const result = outputs[i]?.findLast(({ text }) => text.startsWith('result: '));
    if (result) print(printable(result.text));
  }
}

function pages({ uiAddress }: SandboxInfo, handles: JobSetHandle[]): string[] {
  return handles.map((handle) => `${uiAddress}/namespaces/default/workflows/${encodeURIComponent(handle.workflowId)}`);
}

function pointToUi({ info, stop }: Stage, handles: JobSetHandle[]): void {
  note('');
  if (stop) {
    // From a checkout, `jobset` is not on PATH.
    const jobset = process.env.npm_lifecycle_event ? `node ${shellWord(packageFile('dist/cli/main.js'))}` : 'jobset';
    note('To see this run in the Temporal UI, start the sandbox again; it has kept its data:');
    const nodes = info.realNodes ? ` --real-nodes ${info.realNodes}` : '';
    const dir = info.dir === defaultDir(Boolean(info.realNodes)) ? '' : ` --dir ${shellWord(info.dir)}`;
    note(`  ${jobset} sandbox${nodes}${dir}`);
  }
  note(stop ? 'and open' : 'See this run in the Temporal UI:');
  for (const page of pages(info, handles)) note(`  ${page}`);
}
