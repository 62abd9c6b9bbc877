/** The sandbox that a demo runs in. */
import { resolve } from 'node:path';
import { runningSandbox, type SandboxInfo } from '../../sandbox/info.js';
import { runsCommandsIn } from '../../sandbox/node/settings.js';
import { defaultDir } from '../../sandbox/paths.js';
import type { RealNodes } from '../../sandbox/real/settings.js';
import { startSandbox } from '../../sandbox/sandbox.js';
import { note } from '../terminal.js';

export interface Stage {
  info: SandboxInfo;
  /** Absent if the sandbox was running already, and so is another's to stop. */
  stop?: () => Promise<void>;
}

export interface Needs {
  namespaces: string[];
  /** Whether the pods there must run their commands, or must not. */
  commands: boolean;
  realNodes?: RealNodes;
}

/** Uses the sandbox that runs in `dir` if it fits. If it does not, the demo gets one in the folder next to it. */
export async function findStage(dir: string | undefined, needs: Needs, signal: AbortSignal): Promise<Stage> {
  const { realNodes } = needs;
  const folder = resolve(dir ?? defaultDir(Boolean(realNodes)));
  const running = await runningSandbox(folder);
  if (!running) {
    // Only there: what the user left in other namespaces was not meant to run on this machine.
    const runCommands = needs.commands && needs.namespaces;
    return startSandbox({ dir: folder, runCommands, realNodes, log: note, signal });
  }
  const { worker, context, runCommands } = running;
  const podsFit = needs.namespaces.every((namespace) => runsCommandsIn(runCommands, namespace) === needs.commands);
  // Images and folders are given to nodes only when they start.
  const nodesFit = running.realNodes === realNodes?.count && !realNodes?.images && !realNodes?.hostPaths;
  if (worker && !context && podsFit && nodesFit) {
    note(`Using the sandbox that runs in ${folder}`);
    return { info: running };
  }
  const lack = realNodes ? 'have these nodes' : needs.commands ? 'run commands' : 'simulate pods';
  note(`The sandbox in ${folder} does not ${lack}; using another`);
  return findStage(`${folder}-${realNodes ? 'real-' : ''}demo`, needs, signal);
}
