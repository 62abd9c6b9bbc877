/** A container that runs nothing, and does what its pod's annotations say. */
import type { Launch, Task } from './runtime.js';
import { type Exit, exitWith } from './script.js';

export function simulate({ live, kind, log, startedAt }: Launch): Task {
  const signalled: { SIGTERM?: number; SIGKILL?: number } = {};
  let written = '';
  let writtenAt = Date.now();
  let times = 1;

  const writeLog = (): void => {
    if (Date.now() >= writtenAt + live.script.logEveryMs) [written, writtenAt, times] = ['', Date.now(), times + 1];
    const text = live.script.log.replace(/(?<=[^\n])$/, '\n').replaceAll('{n}', String(times));
    log.write(text.startsWith(written) ? text.slice(written.length) : text);
    written = text;
  };
  const endsAt = (): number => {
    if (kind === 'main') writeLog();
    if (signalled.SIGKILL) return signalled.SIGKILL;
    if (signalled.SIGTERM) return signalled.SIGTERM + (kind === 'main' ? live.script.stopAfterMs : 0);
    return startedAt + { init: 0, sidecar: Infinity, main: live.script.runForMs }[kind];
  };
  const exit = (): Exit => {
    if (signalled.SIGKILL) return exitWith(137);
    if (signalled.SIGTERM) return exitWith(kind === 'main' ? live.script.stopExitCode : 143);
    return kind === 'main' ? live.script.exit : exitWith(0);
  };

  const run = async (): Promise<Exit> => {
    const nextLineAt = (): number => (kind === 'main' ? writtenAt + live.script.logEveryMs : Infinity);
    while (Date.now() < endsAt()) await live.alarm.until(() => Math.min(nextLineAt(), endsAt()));
    return exit();
  };

  return {
    exited: run(),
    signal(name) {
      signalled[name] ??= Date.now();
      live.alarm.ring();
    },
  };
}
