/** `suspend`, `resume`, `restart` and `stop`, which differ only in the call they make. */
import type { Command } from 'commander';
import type { JobSetHandle, WaitOptions } from '../../client/index.js';
import { forAll, handlesOf, requireOneWay, type SelectorFlag, selectorOption } from '../bulk.js';
import { clientCommand, type ClientFlags, timeoutOption, withExamples } from '../flags.js';
import { outliveReader } from '../pipes.js';
import { reference, where, withSession } from '../session.js';

type Flags = ClientFlags & SelectorFlag & { timeout?: number; reason?: string };

interface Control {
  summary: string;
  examples: Record<string, string>;
  /** Whether the call waits for its effect. */
  waits?: true;
  /** Gives what to say of the JobSet afterwards. */
  act(handle: JobSetHandle, options: WaitOptions & { reason?: string }): Promise<string>;
}

const CONTROLS: Record<string, Control> = {
  suspend: {
    summary: 'Stop the pods of JobSets until they are resumed',
    examples: {
      'Suspend it, and wait until no Job is active': 'jobset suspend train && jobset wait train --for suspended',
      'Suspend all of a sweep that have not ended': 'jobset suspend -l sweep=lr',
    },
    act: (handle, options) => handle.suspend(options).then(() => 'suspended'),
  },
  resume: {
    summary: 'Let suspended JobSets run',
    examples: { 'Go on, with the pod template as it is now': 'jobset resume train' },
    act: (handle, options) => handle.resume(options).then(() => 'resumed'),
  },
  restart: {
    summary: 'Begin a new attempt, which does not count towards maxRestarts',
    examples: { 'Replace all the Jobs of a run that hangs': 'jobset restart train --reason "stuck at step 4100"' },
    waits: true,
    act: async (handle, options) => `restarted (attempt ${(await handle.restart(options)).restarts})`,
  },
  stop: {
    summary: 'End JobSets as Failed, and keep their record',
    examples: { 'End it; describe and history still work afterwards': 'jobset stop train' },
    waits: true,
    act: async (handle, options) => {
      const { state, conditions } = await handle.stop(options);
      return conditions.some(({ reason }) => reason === 'Stopped') ? 'stopped' : `had already ended (${state})`;
    },
  },
};

export function register(program: Command): void {
  for (const [verb, control] of Object.entries(CONTROLS)) {
    const command = withExamples(clientCommand(program, `${verb} [names...]`, control.summary), control.examples);
    command.addOption(selectorOption());
    if (control.waits) command.addOption(timeoutOption());
    if (verb === 'restart') command.option('--reason <text>', 'why, for the history');
    command.action((names: string[], flags: Flags) => run(verb, control, names, flags));
  }
}

function run(verb: string, control: Control, names: string[], flags: Flags): Promise<void> {
  requireOneWay(names, flags);
  return withSession(flags, async (session) => {
    outliveReader();
    const handles = await handlesOf(session, names, flags, ({ status }) => !status?.terminalState);
    session.ifInterrupted = `Interrupted. The ${verb} may take effect all the same; see \`jobset describe\`.`;
    const options = { signal: session.signal, timeoutMs: flags.timeout, reason: flags.reason };
    await forAll(
      handles,
      async (handle) => `${reference(handle)} ${await control.act(handle, options)}${where(handle, flags)}`,
    );
  });
}
