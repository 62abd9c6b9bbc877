/** The workflows that cannot say on their JobSet what holds them up. */
import { type Client } from '@temporalio/client';
import pLimit from 'p-limit';
import { clip, listSome } from '../../model/text.js';
import { promptly } from '../../temporal/connect.js';
import { runningWorkflows, unlessMissing, whyWedged } from '../../temporal/inspect.js';
import { UNRECORDED_MEMO } from '../../workflows/messages.js';
import { failed, ok, type Outcome } from './finding.js';

const REMEDIES = {
  wedged: 'If this began with a release or a codec, put that right; if not, terminate the workflow, which is safe.',
  refused: 'Mend the permission, policy or annotations. Do not terminate it: its workflow alone knows how it stands.',
};

interface Trouble {
  kind: keyof typeof REMEDIES;
  text: string;
}

export async function checkWorkflows(client: Client, taskQueue: string): Promise<Outcome> {
  const runs = await promptly(client, () => runningWorkflows(client, taskQueue, `WorkflowType != 'jobSetWatcher'`));
  const found = (await pLimit(16).map([...runs.keys()], (id) => troubleOf(client, id))).filter(
    (each) => each !== undefined,
  );
  if (found.length === 0) return ok(`${runs.size} running, and none is stuck`);
  const texts = found.map(({ text }) => text);
  const remedies = new Set(found.map(({ kind }) => REMEDIES[kind]));
  return failed(listSome(texts, 5), [...remedies].join(' '));
}

async function troubleOf(client: Client, id: string): Promise<Trouble | undefined> {
  const run = await unlessMissing(promptly(client, () => client.workflow.getHandle(id).describe()));
  if (run?.status.name !== 'RUNNING') return undefined;
  const wedged = await promptly(client, () => whyWedged(client, run));
  if (wedged !== undefined) return { kind: 'wedged', text: `${id} is wedged: ${wedged}` };
  const failing = run.raw.pendingActivities?.find(({ attempt, lastFailure }) => lastFailure && (attempt ?? 0) > 5);
  const why = (run.memo?.[UNRECORDED_MEMO] as string | undefined) ?? failing?.lastFailure?.message;
  return why ? { kind: 'refused', text: `${id}: ${clip(why, 300)}` } : undefined;
}
