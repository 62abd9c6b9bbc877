/** Containers for real nodes, and the folder that they share with their test. */
import { chmodSync, existsSync, mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { Label } from '../../model/api/names.js';
import { nodes } from '../../model/api/resources.js';
import type { NodeState } from '../../sandbox/real/node.js';
import { REAL_FOLDER } from '../../sandbox/real/settings.js';
import { SANDBOX } from '../support/manifests.js';
import type { Scene } from '../support/scene.js';

export function additionsTo({ kube, namespace, site, until }: Scene) {
  const folder = join(site.info.dir, REAL_FOLDER, 'volumes', namespace);
  mkdirSync(folder);
  chmodSync(folder, 0o777);
  return {
    /** The folder that this test's containers have at /shared, on whichever node. */
    shared: {
      folder,
      write: (name: string, text = '') => writeFileSync(join(folder, name), text),
      lines: (name: string) =>
        existsSync(join(folder, name)) ? readFileSync(join(folder, name), 'utf8').split('\n').slice(0, -1) : [],
    },
    /** Kills, freezes or brings back a node. Only the last waits, until it takes pods. */
    setNode: async (name: string, state: NodeState) => {
      const annotations = { [`${SANDBOX}down`]: { up: null, down: 'true', frozen: 'frozen' }[state] };
      await kube.patch(nodes, { name }, 'merge', { metadata: { annotations } });
      if (state === 'up')
        await until(`${name} has no taint`, async () => !(await kube.get(nodes, { name }))!.spec?.taints);
    },
  };
}

const fromField = (name: string, fieldPath: string) => ({ name, valueFrom: { fieldRef: { fieldPath } } });

/** A container that runs `script` in busybox, with $ATTEMPT and /shared. It exits with 143 on SIGTERM, unless it says otherwise. */
export function shell(script: string, fields = {}) {
  return {
    name: 'main',
    image: 'busybox',
    // A container's first process ignores a signal for which it has no handler.
    command: ['sh', '-c', `trap 'exit 143' TERM\n${script}`],
    env: [fromField('ATTEMPT', `metadata.labels['${Label.attempt}']`), fromField('NAMESPACE', 'metadata.namespace')],
    volumeMounts: [{ name: 'shared', mountPath: '/shared', subPathExpr: '$(NAMESPACE)' }],
    ...fields,
  };
}

/** For `jobSet`: a role whose pods have this one container. `fields` are those that `jobSet` takes for a role. */
export function running(container: object, { pod = {}, ...fields }: any = {}) {
  const volumes = [{ name: 'shared', hostPath: { path: '/var/volumes' } }, ...(pod.volumes ?? [])];
  return { ...fields, pod: { containers: [container], ...pod, volumes } };
}

/** For a script: waits until the test has done `shared.write(name)`. */
export const awaitFile = (name: string) => `until [ -e /shared/${name} ]; do sleep 0.2; done`;
