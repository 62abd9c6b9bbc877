/** The bars of a JobSet's timeline in the Temporal UI. Each lasts for as long as its words are true. */
import { withoutText } from '../api/access.js';
import { AWAITING_KUEUE } from '../api/kueue.js';
import type { Attempt } from '../api/report.js';
import { howItEnded } from '../api/words.js';
import { describeWait } from '../pods/waits.js';
import { podsNewsOf } from './child-jobs.js';
import { statusOf } from './recorded.js';
import type { Stage } from './stage.js';
import type { State } from './state.js';
import { holds } from './status.js';

/** By a key for each, since the words of a bar are fixed when it begins. */
export function timelineOf(state: State): Record<string, string> {
  const { ledger, attempts, culprit, time } = state.decided;
  if (ledger.stage.end) return {};
  const last = attempts.findLast(({ cause, restartReason }) => cause ?? restartReason !== undefined);
  const isSetBack = time?.period === 'recovering' || time?.period === 'held';
  const [wait] = podsNewsOf(state)?.waits ?? [];
  const blocked = holds(statusOf(state), 'Blocked');
  // A summary is never sealed, so that the timeline of a closed namespace can be read.
  const shown = <T>(value: T): T => (state.observed.view.closed ? (withoutText(value) as T) : value);
  const step = describeStage(state);
  return {
    ...(last && isSetBack && !culprit && { [`ended ${last.attempt} ${last.cause?.at}`]: setbackOf(shown(last)) }),
    [step]: step,
    ...(wait && { [`wait ${wait.reason}`]: describeWait(shown(wait)) }),
    ...(blocked && { [`blocked ${blocked.reason}`]: `blocked: ${shown(blocked).message}` }),
  };
}

function describeStage({ decided: { ledger }, observed }: State): string {
  const { stage, restarts } = ledger;
  const words: Record<Stage['name'], string> = {
    stopping: 'stop the old Jobs',
    barrier: 'wait until the old pods are gone',
    hook: 'ask the recovery hook',
    backoff: 'back off',
    starting: 'start',
    running: 'run',
    suspended: observed.view.underKueue ? `wait for ${AWAITING_KUEUE}` : 'suspended',
    resuming: 'wait until the suspended pods are gone',
    inPlace: 'restart in place',
    held: `held: ${stage.hold?.reason}`,
    ended: 'ended',
  };
  return `attempt ${restarts}: ${words[stage.name]}`;
}

function setbackOf({ attempt, outcome, cause, restartReason }: Attempt): string {
  if (!cause || restartReason !== undefined) {
    return `attempt ${attempt} restarted by hand${restartReason ? `: ${restartReason}` : ''}`;
  }
  const who = cause.rank === undefined ? cause.job : `rank ${cause.rank}`;
  return `attempt ${attempt}${outcome ? '' : `: ${cause.job}`} failed: ${who}, ${howItEnded(cause)}`;
}
