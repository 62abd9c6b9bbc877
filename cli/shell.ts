/** Text for the user to paste into a shell. */
import { delimiter } from 'node:path';
import type { SandboxInfo } from '../sandbox/info.js';

export function shellWord(text: string): string {
  return /^[\w@%+=:,./-]+$/.test(text) ? text : `'${text.replaceAll("'", `'\\''`)}'`;
}

/** The settings that aim `kubectl`, `temporal` and `jobset` at a sandbox. */
export function sandboxExports({ context, kubeconfig, temporalAddress, taskQueue, bin }: SandboxInfo): string[] {
  return [
    `export KUBECONFIG=${shellWord(kubeconfig)}`,
    ...(context ? [`export JOBSET_CONTEXT=${shellWord(context)} JOBSET_TASK_QUEUE=${taskQueue}`] : []),
    `export TEMPORAL_ADDRESS=${temporalAddress}`,
    `export PATH=${shellWord(bin)}${delimiter}"$PATH"`,
  ];
}
