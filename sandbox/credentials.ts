/** Random keys and tokens, made once for each sandbox. */
import { generateKeyPairSync, randomBytes } from 'node:crypto';
import { mkdirSync } from 'node:fs';
import { join } from 'node:path';
import selfsigned from 'selfsigned';
import { LOOPBACK } from './ports.js';
import { ClusterIp, MOST_NODES, nodeIp } from './real/settings.js';
import { readJson, writePrivate } from './store.js';

interface KeyPair {
  cert: string;
  key: string;
}

interface Secrets {
  adminToken: string;
  workerToken: string;
  serviceAccountKey: string;
  apiServer: KeyPair;
  /** Both ends of the connection from the API server to the node show this one, and trust no other. */
  kubelet: KeyPair;
}

/** The paths of the files. */
export interface Credentials {
  kubeconfig: string;
  workerKubeconfig: string;
  /** The administrator's, for use inside the network of real nodes. */
  nodeKubeconfig: string;
  tokens: string;
  serviceAccountKey: string;
  apiServer: KeyPair;
  kubelet: KeyPair;
}

const WORKER = 'system:serviceaccount:temporal-jobset:temporal-jobset-worker';
const WORKER_GROUPS = 'system:serviceaccounts,system:serviceaccounts:temporal-jobset';

export function writeCredentials(dir: string, server: string): Credentials {
  mkdirSync(join(dir, 'pki'), { recursive: true, mode: 0o700 });
  const write = (name: string, content: string | object): string => {
    writePrivate(join(dir, name), content);
    return join(dir, name);
  };
  const writePair = (name: string, { cert, key }: KeyPair): KeyPair => ({
    cert: write(`pki/${name}.crt`, cert),
    key: write(`pki/${name}.key`, key),
  });
  const secrets = readJson<Secrets>(join(dir, 'pki/secrets.json')) ?? newSecrets();
  write('pki/secrets.json', secrets);
  const { adminToken, workerToken, apiServer } = secrets;
  return {
    kubeconfig: write('kubeconfig', kubeconfig(server, apiServer.cert, adminToken)),
    workerKubeconfig: write('worker.kubeconfig', kubeconfig(server, apiServer.cert, workerToken)),
    nodeKubeconfig: write(
      'pki/node.kubeconfig',
      kubeconfig(`https://${ClusterIp.apiServer}`, apiServer.cert, adminToken),
    ),
    tokens: write(
      'pki/tokens.csv',
      `${adminToken},admin,admin,system:masters\n${workerToken},${WORKER},worker,"${WORKER_GROUPS}"\n`,
    ),
    serviceAccountKey: write('pki/service-account.key', secrets.serviceAccountKey),
    apiServer: writePair('api-server', apiServer),
    kubelet: writePair('kubelet', secrets.kubelet),
  };
}

function newSecrets(): Secrets {
  const { privateKey } = generateKeyPairSync('ec', { namedCurve: 'P-256' });
  return {
    adminToken: randomBytes(24).toString('hex'),
    workerToken: randomBytes(24).toString('hex'),
    serviceAccountKey: privateKey.export({ type: 'sec1', format: 'pem' }).toString(),
    apiServer: certificate('sandbox-api-server', [ClusterIp.apiServer], ['kubernetes.default.svc']),
    kubelet: certificate(
      'sandbox-kubelet',
      Array.from({ length: MOST_NODES }, (_, index) => nodeIp(index)),
    ),
  };
}

function certificate(name: string, addresses: string[], hosts: string[] = []): KeyPair {
  const altNames = [
    ...[LOOPBACK, ...addresses].map((ip) => ({ type: 7, ip })),
    ...hosts.map((value) => ({ type: 2, value })),
  ];
  const { cert, private: key } = selfsigned.generate([{ name: 'commonName', value: name }], {
    keySize: 2048,
    days: 3650,
    algorithm: 'sha256',
    extensions: [
      { name: 'basicConstraints', cA: true },
      { name: 'keyUsage', keyCertSign: true, digitalSignature: true, keyEncipherment: true },
      { name: 'extKeyUsage', serverAuth: true, clientAuth: true },
      { name: 'subjectAltName', altNames },
    ],
  });
  return { cert, key };
}

function kubeconfig(server: string, ca: string, token: string): object {
  const name = 'jobset-sandbox';
  return {
    apiVersion: 'v1',
    kind: 'Config',
    'current-context': name,
    clusters: [{ name, cluster: { server, 'certificate-authority-data': Buffer.from(ca).toString('base64') } }],
    users: [{ name, user: { token } }],
    contexts: [{ name, context: { cluster: name, user: name } }],
  };
}
