import { type Command, Option } from 'commander';
import type { Cascade } from '../../model/api/requests.js';
import { forAll, handlesOf, requireOneWay, type SelectorFlag, selectorOption } from '../bulk.js';
import { clientCommand, type ClientFlags, repeated, timeoutOption, withExamples } from '../flags.js';
import { outliveReader } from '../pipes.js';
import { reference, where, withSession } from '../session.js';

interface Flags extends ClientFlags, SelectorFlag {
  filename?: string[];
  cascade: Cascade;
  wait?: boolean;
  ignoreNotFound?: boolean;
  timeout?: number;
}

export function register(program: Command): void {
  const cascade = new Option(
    '--cascade <how>',
    'foreground keeps the JobSet until its pods are gone; orphan lets them run',
  );
  const command = clientCommand(
    program,
    'delete [names...]',
    'Delete JobSets with their Jobs and pods, and say which claims are kept',
  )
    .option('-f, --filename <file>', 'delete those in this file or folder, or - for standard input', repeated)
    .addOption(selectorOption())
    .addOption(cascade.choices(['background', 'foreground', 'orphan']).default('background'))
    .option('--wait', 'return only once the JobSets are gone (the default)')
    .option('--no-wait', 'return as soon as the deletion is accepted')
    .addOption(timeoutOption())
    .option('--ignore-not-found', 'succeed if there is no such JobSet')
    .action(run);
  withExamples(command, {
    'Delete it, and wait until its last pod is gone': 'jobset delete train --cascade foreground',
    'Delete what a file holds, if it is there': 'jobset delete -f train.yaml --ignore-not-found',
    'Delete a whole sweep': 'jobset delete -l sweep=lr',
  });
}

async function run(names: string[], flags: Flags): Promise<void> {
  requireOneWay(names, flags, flags.filename !== undefined);
  const inFiles = flags.filename && (await (await import('../inputs.js')).readNames(flags.filename, flags));
  outliveReader();
  await withSession(flags, async (session) => {
    const { cascade, wait = true, timeout: timeoutMs } = flags;
    const handles =
      inFiles?.map(({ name, namespace }) => session.client.handle(name, { namespace })) ??
      (await handlesOf(session, names, flags));
    const mayBeGone = flags.ignoreNotFound ?? flags.selector !== undefined;
    session.ifInterrupted = 'Detached. A deletion that has begun goes on; see `jobset get`.';
    await forAll(handles, async (handle) => {
      try {
        const { claims } = await handle.delete({ cascade, wait, timeoutMs, signal: session.signal });
        const fates = claims.map(({ name, kept }) => `persistentvolumeclaim/${name} ${kept ? 'kept' : 'deleted'}`);
        return [`${reference(handle)} deleted${where(handle, flags)}`, ...fates].join('\n');
      } catch (error) {
        if (mayBeGone && (error as Error).name === 'JobSetNotFoundError') return undefined;
        throw error;
      }
    });
  });
}
