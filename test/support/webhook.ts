/** An admission webhook on loopback that judges the creation of Jobs in one namespace. */
import { once } from 'node:events';
import { createServer } from 'node:https';
import type { AddressInfo } from 'node:net';
import { json } from 'node:stream/consumers';
import selfsigned from 'selfsigned';
import { Label } from '../../model/api/names.js';
import { jobs } from '../../model/api/resources.js';
import { jobSet } from './manifests.js';
import type { Scene } from './scene.js';

const configurations = { apiVersion: 'admissionregistration.k8s.io/v1', plural: 'validatingwebhookconfigurations' };

export const DENIAL = 'no Jobs today';

/** The name of a JobSet whose Jobs it is not asked about. */
export const EXEMPT = 'exempt';

interface Webhook {
  behaviour: 'allow' | 'deny' | 'hang';
  /** When it was asked about a real creation, in milliseconds. */
  asked: number[];
}

export async function withWebhook({ kube, namespace, until }: Scene, body: (webhook: Webhook) => Promise<void>) {
  const { cert, private: key } = selfsigned.generate([{ name: 'commonName', value: 'webhook' }], {
    keySize: 2048,
    algorithm: 'sha256',
    extensions: [{ name: 'subjectAltName', altNames: [{ type: 7, ip: '127.0.0.1' }] }],
  });
  const webhook: Webhook = { behaviour: 'deny', asked: [] };
  const server = createServer({ cert, key }, (incoming, outgoing) => {
    const answer = ({ apiVersion, kind, request }: any) => {
      if (!request.dryRun) webhook.asked.push(Date.now());
      if (webhook.behaviour === 'hang') return;
      const allowed = webhook.behaviour === 'allow';
      const response = { uid: request.uid, allowed, status: allowed ? undefined : { code: 403, message: DENIAL } };
      outgoing
        .writeHead(200, { 'content-type': 'application/json' })
        .end(JSON.stringify({ apiVersion, kind, response }));
    };
    json(incoming).then(answer, () => outgoing.destroy());
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  let configuration;
  try {
    const url = `https://127.0.0.1:${(server.address() as AddressInfo).port}/`;
    const hook = {
      name: 'jobs.example.com',
      clientConfig: { url, caBundle: Buffer.from(cert).toString('base64') },
      namespaceSelector: { matchLabels: { 'kubernetes.io/metadata.name': namespace } },
      objectSelector: { matchExpressions: [{ key: Label.jobSetName, operator: 'NotIn', values: [EXEMPT] }] },
      rules: [{ operations: ['CREATE'], apiGroups: ['batch'], apiVersions: ['v1'], resources: ['jobs'] }],
      admissionReviewVersions: ['v1'],
      sideEffects: 'None',
      timeoutSeconds: 30,
    };
    configuration = await kube.create(configurations, {}, { metadata: { name: namespace }, webhooks: [hook] });
    const probe = { metadata: { name: 'probe' }, spec: jobSet({ a: {} }).spec.replicatedJobs![0]!.template.spec };
    await until('the webhook is in force', () =>
      kube.create(jobs, { namespace }, probe, { query: { dryRun: 'All' } }).then(
        () => false,
        (error) => error.message.includes(DENIAL),
      ),
    );
    await body(webhook);
  } finally {
    server.close().closeAllConnections();
    if (configuration) await kube.delete(configurations, configuration.metadata);
  }
}
