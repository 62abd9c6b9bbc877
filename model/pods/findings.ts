/** Says where an error's message ends, and whose fault it is. */
import type { Line } from './log-lines.js';

export type Kind =
  /** The program itself failed. */
  | 'own'
  /** A launcher says that a worker was killed. */
  | 'killed'
  /** Another rank went away, fell silent or never came. */
  | 'peer'
  /** The line comes with a failure, whether here or on another rank. */
  | 'symptom'
  /** The program logged an error, and may have gone on. */
  | 'logged'
  /** The error only follows from another, which is better shown if the log has it. */
  | 'echo';

export type Finding = Readonly<{
  /** The indexes of its first line and its last. */
  start: number;
  end: number;
  lines: string[];
  error: string;
  kind: Kind;
  rank?: string;
  isTraceback?: true;
}>;

export const TIMEOUT = /collective operation timeout|Timed out waiting \d+ms for|Barrier timed out|heartbeat timeout/i;
const LOST_PEER =
  /ncclRemoteError|remote process exited|another task (died|has failed)|Failed to recv, got 0 bytes|Horovod has been shut down|ActorDiedError|RayActorError|Got completion from peer \S{1,80} with (status=|error )12\b/i;
const NEVER_MET =
  /Rendezvous(Connection|Timeout|Closed)Error|client socket has (timed out|failed to connect)|waiting for clients|Timed out initializing process group|wait timeout after \d+ms/;
/** A download fails in the same words, so these count only where the ranks' own transport says them. */
const BROKEN_LINK = /Connection (closed|reset) by (remote )?peer|Connection refused|Broken pipe|Socket Timeout/i;
const TRANSPORT = /gloo|nccl|c10d|TCPStore|torch\.distributed\.Dist/i;
const ECHO =
  /CalledProcessError|ProcessRaisedException|ExceptionGroup: |root cause above|Caught \w{1,80} in |exited unexpectedly|EngineDeadError|terminated with exit code|exits with return code|^KeyboardInterrupt|^SystemExit/;
const KILLED =
  /exits with return code = -(?!6\b|15\b)\d|(died with <Signals\.|terminated with signal )SIG(?!ABRT|TERM)|exited on signal (?!6\b|15\b)\d|oom[-_]kill event|^srun: error: .*: (Killed|Out Of Memory)/;

/** Some messages keep their reason for a later line. This gives those lines, and the whole message as one. */
export function messageOf<T extends Line>(line: T, following: readonly T[]): { detail: T[]; error: string } {
  const after = following.slice(0, 4).filter(({ body, writer }) => writer === line.writer && body.trim());
  const lastError = /nccl/i.test(line.body) ? after.findIndex(({ body }) => body.includes('Last error:')) : -1;
  const goesOn = /(:|root error\(s\) found\.)$/.test(line.body.trimEnd());
  const isMore = ({ body }: Line): boolean =>
    /^nccl[A-Z]/.test(body) || (goesOn && !/Traceback \(|above exception/.test(body));
  const detail = lastError >= 0 ? after.slice(0, lastError + 2) : after.slice(0, 1).filter(isMore);
  return { detail, error: [line, ...detail.slice(-1)].map(({ body }) => body.trim()).join(' ') };
}

/** The context is the innermost frame of a traceback, and the lines that go on with the message. */
export function kindOf(error: string, context: readonly string[], otherwise: Kind): Kind {
  const text = [error, ...context].join('\n');
  if (KILLED.test(error)) return 'killed';
  if (ECHO.test(error)) return 'echo';
  if ([TIMEOUT, LOST_PEER, NEVER_MET].some((pattern) => pattern.test(text))) return 'peer';
  return BROKEN_LINK.test(text) && TRANSPORT.test(text) ? 'peer' : otherwise;
}
