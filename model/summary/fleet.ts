/** The sums over many runs. */
import type { Cost, Costs, RunSummary, TimeSplit } from '../api/report.js';
import { sumOfCosts } from './costs.js';

export type FleetCost = Cost & { acceleratorHoursLost: number };

export interface FleetReport {
  totals: {
    runs: number;
    restarts: number;
    acceleratorHours: number;
    /** Of the runs whose steps are known: how many, and the share of their accelerators' time that went to kept steps. */
    runsWithSteps: number;
    goodput?: number;
    /** Their accelerator hours, by where they went. If they have none, these are hours of runs. */
    hours?: Omit<TimeSplit, 'waiting'>;
  };
  costs: Record<keyof Costs, FleetCost[]>;
  runs: RunSummary[];
}

const COSTS_SHOWN = 10;
const PARTS = ['training', 'startUp', 'redone', 'stalls', 'recovery'] as const;

const sum = (values: number[]): number => values.reduce((total, each) => total + each, 0);

/** A run that waits holds no accelerator, so that time is left out. */
function hoursOf(runs: readonly RunSummary[]): FleetReport['totals']['hours'] {
  const hasAccelerators = runs.some(({ acceleratorHours }) => acceleratorHours);
  const shares = runs.flatMap(({ time: { split } = {}, acceleratorHours = 0 }) => {
    const seconds = split ? sum(PARTS.map((part) => split[part])) : 0;
    return split && seconds > 0 ? { split, perSecond: hasAccelerators ? acceleratorHours / seconds : 1 / 3600 } : [];
  });
  const hours = PARTS.map(
    (part) => [part, sum(shares.map(({ split, perSecond }) => split[part] * perSecond))] as const,
  );
  return shares.length > 0 ? (Object.fromEntries(hours) as Omit<TimeSplit, 'waiting'>) : undefined;
}

function costliest(runs: readonly RunSummary[], sums: Costs, list: keyof Costs): FleetCost[] {
  const hours = new Map<string, number>();
  for (const { costs, accelerators = 0 } of runs) {
    for (const { name, secondsLost } of costs?.[list] ?? [])
      hours.set(name, (hours.get(name) ?? 0) + (accelerators * secondsLost) / 3600);
  }
  return sums[list]
    .map((cost) => ({ ...cost, acceleratorHoursLost: hours.get(cost.name) ?? 0 }))
    .sort((a, b) => b.acceleratorHoursLost - a.acceleratorHoursLost)
    .slice(0, COSTS_SHOWN);
}

/** The runs that used the most come first. */
export function fleetReportOf(runs: readonly RunSummary[]): FleetReport {
  const counted = runs.filter(({ goodput }) => goodput !== undefined);
  const hours = hoursOf(counted);
  const whole = hours ? sum(Object.values(hours)) : 0;
  const sums = sumOfCosts(
    runs.flatMap(({ costs }) => costs ?? []),
    Infinity,
  );
  return {
    totals: {
      runs: runs.length,
      restarts: sum(runs.map(({ restarts }) => restarts)),
      acceleratorHours: sum(runs.map(({ acceleratorHours = 0 }) => acceleratorHours)),
      runsWithSteps: counted.length,
      goodput: hours && whole > 0 ? hours.training / whole : undefined,
      hours,
    },
    costs: {
      kinds: costliest(runs, sums, 'kinds'),
      nodes: costliest(runs, sums, 'nodes'),
      errors: costliest(runs, sums, 'errors'),
    },
    runs: runs.toSorted(
      (a, b) => (b.acceleratorHours ?? 0) - (a.acceleratorHours ?? 0) || (a.startedAt < b.startedAt ? 1 : -1),
    ),
  };
}
