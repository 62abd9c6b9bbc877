/** For commands that own a sandbox, and stop it in order before they exit. */
export function untilInterrupted(): AbortSignal {
  const interruption = new AbortController();
  // Not `once`: npm passes on the Ctrl-C that the terminal has already sent, and that must not cut the stop short.
  for (const name of ['SIGINT', 'SIGTERM', 'SIGHUP']) process.on(name, () => interruption.abort());
  return interruption.signal;
}
