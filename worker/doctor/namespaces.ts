import { Kube } from '../../kube/client.js';
import type { KubeSource } from '../../kube/config.js';
import { connectTemporal } from '../../temporal/connect.js';
import { loadTemporalSettings, type TemporalSource } from '../../temporal/settings.js';
import { closedButUsed, type Scope } from '../namespaces.js';
import { type Finding, ok, type Outcome, runChecks, skipChecks, warning } from './finding.js';

const CHECKS = { namespaces: checkNamespaces };

/** `findings` are those of Temporal and of the cluster, both of which this needs. */
export async function examineNamespaces(
  findings: Finding[],
  source: TemporalSource,
  scope: KubeSource & Scope,
): Promise<Finding[]> {
  const down = findings.find(
    ({ subject, verdict }) => ['Temporal', 'cluster'].includes(subject) && verdict === 'failed',
  );
  return down ? skipChecks(CHECKS, 'needs Temporal and the cluster') : runChecks(CHECKS, source, scope);
}

async function checkNamespaces(source: TemporalSource, scope: KubeSource & Scope): Promise<Outcome> {
  const [kube, temporal] = [new Kube(scope), await connectTemporal(await loadTemporalSettings(source))];
  try {
    const closed = await closedButUsed(kube, temporal, scope);
    if (closed.length === 0) return ok('none that relies on Temporal is closed to it');
    const commands = closed.flatMap(({ command }) => command ?? []);
    const otherwise = commands.length > 0 ? `, or let in all who can reach Temporal: ${commands.join('; ')}` : '';
    return warning(closed.map(({ what }) => what).join('; '), `Have its users act with a kubeconfig${otherwise}`);
  } finally {
    kube.close();
    await temporal.connection.close();
  }
}
