/** What a running sandbox tells its users, in `sandbox.json`. */
import { join } from 'node:path';
import { isLocked } from './lock.js';
import { readJson } from './store.js';

export interface SandboxInfo {
  dir: string;
  /** The process that runs the sandbox. */
  pid: number;
  /** The administrator's kubeconfig; with `context`, the user's own. */
  kubeconfig: string;
  /** Authenticates as the worker's ServiceAccount; with `context`, the user's own. */
  workerKubeconfig: string;
  /** The API server's URL. */
  apiServer: string;
  /** The certificate that the API server shows. Absent with `context`. */
  caFile?: string;
  context?: string;
  /** `host:port` of Temporal's frontend. */
  temporalAddress: string;
  taskQueue: string;
  /** Whether only those who can read `dir` can reach Temporal. */
  gated: boolean;
  /** The URL of the Temporal UI. */
  uiAddress: string;
  /** A folder for PATH, with `jobset`, `temporal` and `kubectl`. */
  bin: string;
  /** Whether pods run their commands: in all namespaces, in none, or in those listed. */
  runCommands: boolean | string[];
  /** How many real nodes it has. Absent if its nodes are stand-ins. */
  realNodes?: number;
  worker: boolean;
}

export function infoFile(dir: string): string {
  return join(dir, 'sandbox.json');
}

/** A sandbox that was killed leaves its file behind, so the lock decides. */
export async function runningSandbox(dir: string): Promise<SandboxInfo | undefined> {
  const info = readJson<SandboxInfo>(infoFile(dir));
  return info && (await isLocked(dir)) ? info : undefined;
}
