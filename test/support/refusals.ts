/** What a refusal looks like at each door, and the claims that several of them are about. */
import { expect } from '@jest/globals';
import type { Scene } from './scene.js';

/** A role that mounts the claim of `claimPolicy`. */
export const MOUNTING = {
  pod: { containers: [{ name: 'main', image: 'busybox', volumeMounts: [{ name: 'data', mountPath: '/data' }] }] },
};

export const claimPolicy = (whenDeleted: string, { name = 'data', storage = '1Gi' } = {}) => ({
  templates: [{ metadata: { name }, spec: { accessModes: ['ReadWriteMany'], resources: { requests: { storage } } } }],
  retentionPolicy: { whenDeleted },
});

/** The client door throws and stores nothing. Through kubectl the JobSet fails. Either way nothing is made for it. */
export async function expectRefusal({ door, submit, stream }: Scene, manifest, mentions: string[]) {
  let message: string;
  if (door === 'client') {
    const error = await submit(manifest).catch((thrown) => thrown);
    expect(error.name).toBe('JobSetInvalidError');
    message = error.message;
  } else {
    const run = await submit(manifest);
    expect(await run.untilEnded()).toMatchObject({ terminalState: 'Failed' });
    expect(run.condition('Failed').reason).toBe('InvalidSpec');
    await run.untilEvent('InvalidSpec');
    message = run.condition('Failed').message;
  }
  for (const mention of mentions) expect(message).toContain(mention);
  await stream.catchUp();
  const unwanted = ['Job', 'Service', door === 'client' && 'JobSet'];
  expect(stream.changes.filter(({ kind }) => unwanted.includes(kind))).toEqual([]);
}
