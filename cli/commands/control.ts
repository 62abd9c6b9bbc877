/** `suspend`, `resume`, `restart` and `stop`, which differ only in the call they make. */
import type { Command } from 'commander';
import type { JobSetHandle, WaitOptions } from '../../client/index.js';
import { clientCommand, type ClientFlags, timeoutOption, withExamples } from '../flags.js';
import { outliveReader } from '../pipes.js';
import { forEach, nameOf, reference, withSession } from '../session.js';
import { print } from '../terminal.js';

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
    const command = withExamples(clientCommand(program, `${verb} <names...>`, control.summary), control.examples);
    if (control.waits) command.addOption(timeoutOption());
    if (verb === 'restart') command.option('--reason <text>', 'why, for the history');
    command.action((names: string[], flags: ClientFlags & { timeout?: number; reason?: string }) =>
      withSession(flags, async (session) => {
        outliveReader();
        session.ifInterrupted = `Interrupted. The ${verb} may take effect all the same; see \`jobset describe\`.`;
        await forEach(names, async (name) => {
          const handle = session.client.handle(nameOf(name));
          const outcome = await control.act(handle, {
            signal: session.signal,
            timeoutMs: flags.timeout,
            reason: flags.reason,
          });
          print(`${reference(handle)} ${outcome}`);
        });
      }),
    );
  }
}
