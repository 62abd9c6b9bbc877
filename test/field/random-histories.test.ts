/** A few of the soak's histories. A seed that has found a fault belongs here. */
import { expect, test } from '@jest/globals';
import { playBlock } from '../soak/block.js';
import { sandbox } from '../support/sandbox.js';

const SEEDS = {
  'as they come': [0, 1, 2, 3, 4, 5, 6, 7],
  'with continue-as-new forced': [50, 51, 52, 53],
};

test.concurrent.each(Object.entries(SEEDS))(
  'random histories keep the promises, end as foreseen and replay (%s)',
  async (_, seeds) => {
    const { played, failures, runsReplayed } = await playBlock(sandbox().info, seeds, { concurrency: seeds.length });
    if (failures.size > 0) throw new Error([...failures].map(([seed, why]) => `Seed ${seed}: ${why}`).join('\n\n'));
    expect(played).toHaveLength(seeds.length);
    expect(runsReplayed).toBeGreaterThanOrEqual(seeds.length);
  },
  300_000,
);
