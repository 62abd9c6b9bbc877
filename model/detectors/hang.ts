/** `progress-timeout`: the pods run, and their logs show no progress. */
import { formatDuration } from '../duration.js';
import { listSome } from '../text.js';
import type { Detector } from './detector.js';

export const hang: Detector<'NoProgress'> = {
  suspect({ observed, desired, decided: { ledger } }) {
    const { symptom } = observed.health ?? {};
    const { progressTimeout, progressGrace = Infinity } = desired.options;
    if (symptom?.reason !== 'NoProgress' || progressTimeout === undefined) return undefined;
    // A restart in place keeps the pods, so a symptom from before it still names them.
    const { current } = ledger.inPlace ?? {};
    if (ledger.stage.name === 'inPlace' || (symptom.inPlaceAttempt ?? current) !== current) return undefined;
    return symptom.forMs >= Math.min(progressTimeout, progressGrace) ? symptom : undefined;
  },
  summary: 'confirm that there is no progress',
  describe: ({ forMs, logs }) =>
    `no progress for ${formatDuration(forMs)} in the log of ${listSome(
      logs.map(({ pod }) => pod),
      3,
    )}`,
};
