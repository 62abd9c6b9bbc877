/** What the sandbox tells the process that stands in for its nodes. */
export interface NodeSettings {
  kubeconfig: string;
  /** Where it serves logs. */
  port: number;
  /** The paths of the certificate that both it and the API server show. */
  tls: { cert: string; key: string };
  /** Holds the files of pods and volumes. */
  dir: string;
  runCommands: boolean | string[];
}

/** Of every annotation and label that steers the stand-in. */
export const SANDBOX_PREFIX = 'sandbox.temporal-jobset.dev/';

export function runsCommandsIn(runCommands: NodeSettings['runCommands'], namespace: string): boolean {
  return Array.isArray(runCommands) ? runCommands.includes(namespace) : runCommands;
}
