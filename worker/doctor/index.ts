/** `jobset doctor`: looks at everything that a worker depends on, and changes nothing. */
import type { TemporalSettings } from '../../temporal/settings.js';
import { type ClusterOptions, examineCluster } from './cluster.js';
import type { Finding } from './finding.js';
import { examineTemporal } from './temporal.js';

/** Takes a loader of Temporal's settings, since settings that do not load are a finding like any other. */
export async function examine(
  options: ClusterOptions & { taskQueue: string },
  loadSettings: () => Promise<TemporalSettings>,
): Promise<Finding[]> {
  return (await Promise.all([examineTemporal(loadSettings, options.taskQueue), examineCluster(options)])).flat();
}
