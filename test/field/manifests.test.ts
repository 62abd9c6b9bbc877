/** What public manifests hold, and a bare sandbox would not run. */
import { expect } from '@jest/globals';
import { jobSet, sharedSite } from '../support/harness.js';

const { throughEachDoor } = sharedSite();

const main = (fields: object) => ({ containers: [{ name: 'main', image: 'busybox', ...fields }] });
const claim = { spec: { accessModes: ['ReadWriteOnce'], resources: { requests: { storage: '1Gi' } } } };
const deviceClaims = { apiVersion: 'resource.k8s.io/v1', plural: 'resourceclaimtemplates' };

const PODS = {
  'a privileged container': main({ securityContext: { privileged: true } }),
  'an ephemeral volume': {
    ...main({ volumeMounts: [{ name: 'tmp', mountPath: '/t' }] }),
    volumes: [{ name: 'tmp', ephemeral: { volumeClaimTemplate: claim } }],
  },
  'a resource claim template': { resourceClaims: [{ name: 'nic', resourceClaimTemplateName: 'nic' }] },
  'an empty restartPolicy': { restartPolicy: '' },
};

for (const [what, pod] of Object.entries(PODS)) {
  throughEachDoor(`a JobSet with ${what} completes`, async ({ submit, kube, namespace }) => {
    await kube.create(deviceClaims, { namespace }, { metadata: { name: 'nic' }, spec: { spec: { devices: {} } } });
    const run = await submit(jobSet({ a: { pod } }));
    await run.succeed();
    expect(await run.untilEnded()).toMatchObject({ terminalState: 'Completed' });
    expect(run.job('a').spec.template.spec.restartPolicy).toBe('restartPolicy' in pod ? 'OnFailure' : 'Never');
  });
}
