/** Runs of several teams, one after the other, on 20 nodes of which one is bad. They share nothing but its record. */
import { readRecord } from '../../model/policy/shared-nodes.js';
import { jobSet } from '../support/manifests.js';
import { attemptOf, isDeleting } from '../support/objects.js';
import { Random } from '../support/random.js';
import { advance, now, reset } from './clock.js';
import { Installation } from './installation.js';

const NODES = Array.from({ length: 20 }, (_, i) => `n${i}`);
const TEAMS = ['vision', 'speech', 'text'];
const RUNS = 24;
const MOST_ATTEMPTS = 4;

/** Gives for each run where its pods ran and what it kept off, and at the end the nodes on record. */
export async function playFleet(seed: number) {
  reset(seed);
  const random = new Random(seed);
  const bad = NODES[random.between(0, NODES.length - 1)]!;
  const configMap: { stored?: any } = {};
  const runs: { team: string; met: boolean; ranOn: string[]; avoided: string[] }[] = [];
  while (runs.length < RUNS) {
    const team = TEAMS[random.between(0, TEAMS.length - 1)]!;
    // A third of the programs have a bug: on one rank, on all, or a hang.
    const bug = (['raise', 'typo', 'sleep'] as const)[random.between(0, 8)];
    const site = new Installation(2000, team);
    const { cluster, gang, api } = site;
    const shuffled = NODES.map((name) => ({ name, at: random.between(0, 1e6) })).sort((a, b) => a.at - b.at);
    Object.assign(cluster.nodes, { names: shuffled.map(({ name }) => name), spreads: true });
    api.configMap = configMap;
    const { metadata, ...manifest } = jobSet({ a: { replicas: 6 } }, { options: { unattended: true } });
    // UIDs count up from the version, and those of two runs must differ.
    cluster.version = 1e6 * runs.length;
    cluster.create('JobSet', { ...manifest, metadata: { ...metadata, namespace: team } });

    const run = { team, met: false, ranOn: [] as string[], avoided: [] as string[] };
    for (let attempt = 0; attempt < MOST_ATTEMPTS; attempt++) {
      await advance(120_000);
      const pods = cluster.all('Pod').filter((pod) => !isDeleting(pod) && attemptOf(pod) === attempt);
      const onBad = pods.findIndex(({ spec }) => spec.nodeName === bad);
      run.ranOn.push(...pods.map(({ spec }) => spec.nodeName));
      run.avoided.push(...(site.execution?.report?.avoidedNodes ?? []));
      run.met ||= onBad >= 0;
      if (onBad < 0 && !bug) break;
      gang.strike(onBad >= 0 ? 'break-gpu' : bug!, onBad >= 0 ? onBad : 2);
    }
    await advance(60_000);
    cluster.delete(cluster.get('JobSet', 'js'));
    await advance(60_000);
    runs.push(run);
  }
  const { entries } = readRecord(configMap.stored?.data.jobset, now());
  return { bad, runs, onRecord: [...new Set(entries.map(({ node }) => node))] };
}
