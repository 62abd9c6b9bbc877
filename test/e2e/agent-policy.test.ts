/** What the token in a pod that has the agent is good for. */
import { expect } from '@jest/globals';
import { Kube } from '../../kube/client.js';
import { EXIT_ANNOTATION } from '../../model/api/names.js';
import { pods } from '../../model/api/resources.js';
import { packageFile } from '../../sandbox/paths.js';
import { serviceAccounts, writeKubeconfig } from '../support/accounts.js';
import { jobSet, sharedSite } from '../support/harness.js';

const { scenario } = sharedSite();
const ATTEMPT = 'jobset.sigs.k8s.io/in-place-restart-attempt';

for (const account of ['jobset-agent', 'own']) {
  scenario(`as the account ${account}, an agent sets its annotations on its pod, and nothing else`, async (scene) => {
    const { kube, namespace, kubectl } = scene;
    await kubectl(['apply', '-f', packageFile('deploy/agent.yaml')]);
    await kubectl(['create', 'serviceaccount', 'own']);
    await kubectl(['create', 'rolebinding', 'own', '--role=jobset-agent', `--serviceaccount=${namespace}:own`]);
    const run = await scene.submit(jobSet({ a: { pod: { serviceAccountName: account } }, b: {} }));
    await run.untilReady();
    const [own, other] = ['a', 'b'].map((role) => run.pods(role)[0].metadata);
    const spec = { boundObjectRef: { apiVersion: 'v1', kind: 'Pod', name: own.name, uid: own.uid } };
    const { status } = await kube.create<any>(
      serviceAccounts,
      { namespace, name: account, subresource: 'token' },
      { spec },
    );
    const agent = new Kube({ kubeconfig: writeKubeconfig(scene.site.folder, { user: { token: status.token } }) });
    const patch = (pod, change) => agent.patch(pods, pod, 'strategic', change);
    const ours = { metadata: { annotations: { [ATTEMPT]: '1', [EXIT_ANNOTATION]: '1' } } };
    try {
      await patch(own, ours);
      await patch(own, { metadata: { annotations: { [EXIT_ANNOTATION]: null } } });
      // Even a patch that changes nothing would give the pod back, with its variables.
      for (const change of [ours, {}]) await expect(patch(other, change)).rejects.toThrow('only its own pod');
      for (const change of [
        { spec: { containers: [{ name: 'main', image: 'other' }] } },
        { metadata: { labels: { a: 'b' } } },
        { metadata: { annotations: { a: 'b' } } },
        { metadata: { finalizers: ['example.com/stay'] } },
      ]) {
        await expect(patch(own, change)).rejects.toThrow('only its own annotations');
      }
    } finally {
      agent.close();
    }
  });
}
