/** The workers, as the Deployment of deploy/. */
import { writeFileSync } from 'node:fs';
import { join, relative } from 'node:path';
import { packageFile } from '../../sandbox/paths.js';
import { unlessUnknown } from '../support/histories.js';
import { runProgram } from '../support/programs.js';
import type { Site } from '../support/site.js';

const DEPLOYMENT = 'deployment/temporal-jobset-worker';

export class Workers {
  constructor(private readonly site: Site) {}

  /** As a user would: with an overlay that changes nothing but settings. */
  async deploy() {
    const { folder, taskQueue } = this.site;
    const settings = { name: 'temporal-jobset-settings', namespace: 'temporal-jobset', behavior: 'merge' };
    const overlay = {
      resources: [relative(folder, packageFile('deploy'))],
      configMapGenerator: [{ ...settings, literals: [`JOBSET_TASK_QUEUE=${taskQueue}`] }],
    };
    writeFileSync(join(folder, 'kustomization.yaml'), JSON.stringify(overlay));
    await this.kubectl('apply', '--server-side', '--force-conflicts', '--kustomize', folder);
    await this.untilRolledOut();
  }

  remove = () => this.kubectl('delete', DEPLOYMENT, '--cascade=foreground', '--ignore-not-found');
  roll = () => this.kubectl('rollout', 'restart', DEPLOYMENT);
  untilRolledOut = () => this.kubectl('rollout', 'status', DEPLOYMENT, '--timeout=100s');
  deletePod = (name: string) => this.kubectl('delete', 'pod', name, '--wait=false');
  pods = async (): Promise<any[]> => JSON.parse(await this.kubectl('get', 'pods', '--output=json')).items;

  /** The pod that watches the cluster, if one does. */
  leader = async () => {
    const watcher = this.site.temporal.workflow.getHandle(`${this.site.taskQueue}/watcher`);
    const [activity] = (await unlessUnknown(watcher.describe()))?.raw.pendingActivities ?? [];
    return (await this.pods()).find(({ metadata }) => activity?.lastWorkerIdentity?.includes(metadata.name));
  };

  private async kubectl(...args: string[]) {
    const { info, folder, env } = this.site;
    const all = ['--namespace=temporal-jobset', '--cache-dir', folder, ...args];
    const { code, stdout, stderr } = await runProgram(join(info.bin, 'kubectl'), all, { env });
    if (code !== 0) throw new Error(`kubectl ${args.join(' ')} exited with ${code}: ${stderr}`);
    return stdout;
  }
}
