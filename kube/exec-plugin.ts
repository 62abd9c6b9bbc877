/** Runs a kubeconfig's credential plugin as kubectl does. The client library has no timeout and never forgets a token. */
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { text } from 'node:stream/consumers';
import type { Cluster } from '@kubernetes/client-node';

export interface ExecConfig {
  apiVersion?: string;
  command: string;
  args?: string[] | null;
  env?: { name: string; value: string }[] | null;
  installHint?: string;
  provideClusterInfo?: boolean;
  interactiveMode?: 'Never' | 'IfAvailable' | 'Always';
}

export interface ExecCredential {
  token?: string;
  clientCertificateData?: string;
  clientKeyData?: string;
  expirationTimestamp?: string;
}

const TIMEOUT_MS = 15_000;

export async function runPlugin(exec: ExecConfig, cluster: Cluster): Promise<ExecCredential> {
  const interactive = exec.interactiveMode !== 'Never' && process.stdin.isTTY === true;
  const spec = { interactive, cluster: exec.provideClusterInfo ? clusterInfo(cluster) : undefined };
  const env = {
    ...process.env,
    ...Object.fromEntries((exec.env ?? []).map(({ name, value }) => [name, value])),
    KUBERNETES_EXEC_INFO: JSON.stringify({ apiVersion: exec.apiVersion, kind: 'ExecCredential', spec }),
  };
  const failure = (how: string): Error => new Error(`the credential plugin ${exec.command} ${how}`.trim());
  const child = spawn(exec.command, exec.args ?? [], {
    env,
    stdio: interactive ? ['inherit', 'pipe', 'inherit'] : ['ignore', 'pipe', 'pipe'],
    // A person who is logging in takes as long as they take.
    signal: interactive ? undefined : AbortSignal.timeout(TIMEOUT_MS),
    killSignal: 'SIGKILL',
  });
  let complaint = '';
  child.stderr?.setEncoding('utf8').on('data', (chunk: string) => (complaint = (complaint + chunk).slice(-500)));
  const closed = once(child, 'close') as Promise<[number | null]>;
  const [output, [code]] = await Promise.all([text(child.stdout!), closed]).catch((error: Error) => {
    // A child of the plugin may hold the pipes open.
    for (const pipe of child.stdio) pipe?.destroy();
    throw error.name === 'AbortError'
      ? failure(`gave no answer in ${TIMEOUT_MS / 1000} s. ${complaint}`)
      : failure(`could not be run (${error.message}). ${exec.installHint ?? ''}`);
  });
  if (code !== 0) throw failure(`failed with exit code ${code}: ${complaint}`);
  const credential = credentialIn(output);
  if (!credential?.token && !credential?.clientCertificateData) throw failure('printed no ExecCredential');
  return credential;
}

function credentialIn(output: string): ExecCredential | undefined {
  try {
    return (JSON.parse(output) as { status?: ExecCredential }).status;
  } catch {
    // The parser's message quotes the output, which may be a token.
    return undefined;
  }
}

function clusterInfo({ server, tlsServerName, skipTLSVerify, caData, caFile, proxyUrl }: Cluster): object {
  return {
    server,
    'tls-server-name': tlsServerName,
    'insecure-skip-tls-verify': skipTLSVerify,
    'certificate-authority-data': caFile ? readFileSync(caFile, 'base64') : caData,
    'proxy-url': proxyUrl,
  };
}
