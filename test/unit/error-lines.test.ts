/** What is made of a failed container's log. */
import fc from 'fast-check';
import { readFileSync } from 'node:fs';
import { describe, expect, test } from '@jest/globals';
import { errorLinesOf } from '../../model/pods/error-lines.js';

const at = (second: number) => new Date(Date.UTC(2030, 0, 1, 0, 0, second)).toISOString();
const written = (text: string) => text.split(/\n/).map((text) => ({ time: at(0), text }));

describe('the error in a log', () => {
  const recorded = (name: string) =>
    readFileSync(new URL(`../fixtures/logs/${name}.log`, import.meta.url), 'utf8')
      .trimEnd()
      .split('\n')
      .map((line) => ({ time: line.slice(0, 30), text: line.slice(31) }));

  test.each([
    ['torchrun-exception', /^ValueError: loss is NaN at step 3$/, undefined],
    ['torchrun-killed', /^torchrun: rank 1 failed first, with SIGKILL$/, undefined],
    ['torchrun-lost-peer', /^RuntimeError: .*Connection (closed|reset) by peer/, true],
    ['torchrun-timeout', /^RuntimeError: .*Timed out waiting 8000ms/, true],
    ['rust-panic', /panicked at load.rs.* index out of bounds/, undefined],
  ])('as recorded in %s', (name, error, peerFailed) => {
    const found = errorLinesOf(recorded(name));
    expect([found.error, found.peerFailed]).toEqual([expect.stringMatching(error), peerFailed]);
    expect(found.lastLines.join()).not.toContain('ChildFailedError');
  });

  test('a timeout dates the failure from the last output before it', () => {
    const log = recorded('torchrun-timeout');
    const { time } = log.find(({ text }) => text.startsWith('step 2'))!;
    expect(errorLinesOf(log).silentSince).toBe(Date.parse(time));
  });

  test.each([
    'terminate: CUDA error: an illegal memory access was encountered',
    'node-1:41:97 [0] transport/net_ib.cc:1700 NCCL WARN NET/IB : Got completion with error 12',
    'jaxlib.xla_extension.XlaRuntimeError: RESOURCE_EXHAUSTED: Out of memory while trying to allocate 8 bytes',
    'panic: runtime error: index out of range [3] with length 3',
  ])('%s', (line) => {
    expect(errorLinesOf(written(`step 1\n${line}\n${'cleaning up\n'.repeat(30)}bye`)).error).toBe(line);
  });

  test('an error that was survived long before the end is not blamed', () => {
    const log = [...written('CUDA out of memory; halving the batch'), { time: at(600), text: 'step 9000' }];
    expect(errorLinesOf(log)).toEqual({ lastLines: log.map(({ text }) => text) });
  });

  test('any shuffle of such lines gives few and short ones', () => {
    const lines = ['exception', 'killed', 'timeout'].flatMap((name) => recorded(`torchrun-${name}`));
    const line = fc.oneof(fc.constantFrom(...lines), fc.record({ time: fc.string(), text: fc.string() }));
    const isBrief = (log) => {
      const { lastLines } = errorLinesOf(log);
      return lastLines.length <= 20 && lastLines.every(({ length }) => length <= 400);
    };
    fc.assert(fc.property(fc.array(line, { maxLength: 200, size: 'max' }), isBrief), { seed: 1 });
  });
});

const HEADER = 'Traceback (most recent call last):';
const DURING = '\nDuring handling of the above exception, another exception occurred:\n';
const BECAUSE = '\nThe above exception was the direct cause of the following exception:\n';
const OWN = 'IndexError: shard 9 of 8';
const WAITED = 'RuntimeError: [gloo/transport/tcp/unbound_buffer.cc:81] Timed out waiting 9000ms for recv operation';
const LOST = 'RuntimeError: [gloo/transport/tcp/pair.cc:540] Connection reset by peer [10.1.0.2]:4711';
const trace = (error: string, { code = 'step()', name = 'loop' } = {}) =>
  `${HEADER}\n  File "/src/learn.py", line 7, in ${name}\n    ${code}\n${error}`;
const behind = (prefix: string, text: string) => text.replace(/^/gm, prefix);
const read = (...parts: string[]) => errorLinesOf(written(parts.join('\n')));
const worker = (rank: number, code: number) =>
  `[${rank}]:\n  rank      : ${rank} (local_rank: ${rank})\n  exitcode  : ${code} (pid: 3${rank})\n  error_file: <N/A>`;
const report = (root: string, ...others: string[]) =>
  ['Failures:', ...others, '-----', 'Root Cause (first observed failure):', root].join('\n');

describe('a traceback is found', () => {
  test.each([
    '[rank1]:[rank5]: ',
    '[default2]:',
    '[1,4]<stderr>:',
    ' 3: ',
    '(Sampler pid=52, ip=10.1.0.2) ',
    '(Worker_TP1 pid=52) ERROR 03-04 05:06:07 [executor.py:12] ',
    'node-b: ',
  ])('behind "%s"', (prefix) => {
    expect(read(behind(prefix, trace(OWN)), 'bye').error).toBe(OWN);
  });

  test.each([
    [
      'behind times that differ',
      ...trace(OWN)
        .split('\n')
        .map((line, i) => `05:06:0${i},12${i} ERROR ${line}`),
    ],
    [
      'among the lines of another rank',
      ...behind('0: ', trace(OWN))
        .split('\n')
        .flatMap((line) => [line, '1: loss: 2']),
    ],
    ['glued to a progress bar', ` 40%|████  | 4/10 [00:08<00:12,  2.00s/it]${behind('[rank1]: ', trace(OWN))}`],
    ['in a box', '╭──── Traceback (most recent call last) ────╮', '│ /src/learn.py:7 in loop │', '╰────╯', OWN],
    ['in a JSON record', JSON.stringify({ level: 'error', message: 'gave up', exc_info: trace(OWN) })],
    [
      'in an exception group',
      `  + Exception Group ${HEADER}`,
      '  |   File "/src/learn.py", line 2, in go',
      '  | ExceptionGroup: loaders (1 sub-exception)',
      '  +-+------- 1 -------',
      behind('    | ', trace(OWN)),
    ],
    [
      "inside Ray's",
      trace('ray.exceptions.RayTaskError(IndexError): ray::load() (pid=5)'),
      '  File "a.py", line 1, in load',
      OWN,
    ],
    [
      "before a launcher's",
      trace(OWN),
      trace("subprocess.CalledProcessError: Command 'learn' returned non-zero exit status 1."),
    ],
    [
      'before one that Python ignored',
      trace(OWN),
      'Exception ignored in: <function Pool.__del__>',
      trace('OSError: closed'),
    ],
    ['before a mishap in its handler', trace(OWN), DURING, trace('NameError: writer')],
    [
      'before a clean-up that raises',
      trace(OWN),
      DURING,
      trace('OSError: open', { name: '__exit__', code: 'raise OSError(why)' }),
    ],
    ['before the loss of a peer in its handler', trace(OWN), DURING, trace(LOST)],
    ['after the exception that it explains', trace('OSError: 2'), BECAUSE, trace(OWN)],
    ['after a look-up that was expected to miss', trace("KeyError: 'cached'"), DURING, trace(OWN)],
    ['without its beginning', '    step()', OWN],
  ])('%s', (_, ...parts) => {
    expect(read(...parts)).toMatchObject({ error: OWN, peerFailed: undefined });
  });
});

describe('an error that is no traceback', () => {
  test.each([
    "[launch.py:300:sigkill_handler] ['python', 'learn.py'] exits with return code = -9",
    'mpirun noticed that process rank 3 with PID 0 on node b exited on signal 9 (Killed).',
    'srun: error: node-b: task 3: Out Of Memory',
    'Memory access fault by GPU node-1 (Agent handle: 0x1) on address 0x2. Reason: Unknown.',
  ])('comes before the complaints of other ranks: %s', (line) => {
    expect(read(trace(LOST), line)).toMatchObject({ error: line, peerFailed: undefined });
  });

  test.each([
    '05:06:07 CRITICAL no shard is left',
    'learn.py: error: argument --lr: expected one argument',
    'malloc(): corrupted top size',
    'python: symbol lookup error: libfast.so: undefined symbol: fast_init',
    'run.sh: line 3: 12 Illegal instruction python learn.py',
    '[Rank 2] Received a dump signal due to a collective timeout from rank 0',
  ])("comes before the shell's last word: %s", (line) => {
    expect(read(line, 'Aborted (core dumped)')).toMatchObject({ error: line, peerFailed: undefined });
  });

  test('is read from a JSON record', () => {
    expect(read('{"severity":"fatal","msg":"no shard is left"}', '{"cut off').error).toBe('FATAL no shard is left');
  });
});

test.each([
  [
    'DistBackendError: NCCL error in: a.cpp:1\nncclSystemError: A call failed.\nLast error:\nno room in /dev/shm',
    /no room in/,
  ],
  ['errors_impl.UnknownError: 2 root error(s) found.\n  (0) UNKNOWN: bad record', /bad record$/],
  ['ImportError: \nthe tokenizer needs another package', /another package$/],
])('a reason on a later line joins the error: %j', (message, reason) => {
  for (const log of [message, trace(message)]) expect(read(log).error).toMatch(reason);
});

describe('whether a peer failed', () => {
  test.each([
    [true, trace(LOST)],
    [true, trace('torch.distributed.elastic.rendezvous.api.RendezvousTimeoutError')],
    [
      true,
      trace('torch.distributed.DistStoreError: Timed out after 61 seconds waiting for clients. 1/2 clients joined.'),
    ],
    [true, trace('ray.exceptions.ActorDiedError: The actor is gone.')],
    [true, `${trace(LOST)}\n${trace('subprocess.CalledProcessError: Command failed.')}`],
    [true, 'b:1:2 [0] NCCL WARN NET/IB : Got completion from peer 10.1.0.2<4711> with error 12, opcode 0'],
    [true, 'E0304 service.cc:9] task:2 has been set to ERROR in coordination service: task:2 heartbeat timeout.'],
    [true, '[1,0]<stderr>:HorovodInternalError: Horovod has been shut down.'],
    [undefined, 'b:1:2 [0] NCCL WARN NET/IB : Got completion from peer 10.1.0.2<4711> with error 4, opcode 0'],
    [undefined, trace('urllib.error.URLError: <urlopen error [Errno 104] Connection reset by peer>')],
  ])('is %s for %j', (peerFailed, log) => {
    expect(read(log)).toMatchObject({ error: expect.any(String), peerFailed });
  });

  test('is not so if a rank of the same container was silent while another waited', () => {
    const found = read(behind('[rank0]: ', trace(WAITED)), report(worker(0, 1), worker(1, -15)));
    expect(found).toMatchObject({ error: WAITED, peerFailed: undefined });
    expect(found.lastLines.at(-1)).toMatch(/may be the cause: rank 1 \(SIGTERM\)$/);
  });

  test('is so if the rank that torchrun stopped had waited too, or if the peer was lost', () => {
    const footer = report(worker(0, 1), worker(1, -15));
    expect(read(behind('[rank0]: ', trace(WAITED)), behind('[rank1]: ', trace(WAITED)), footer).peerFailed).toBe(true);
    expect(read(behind('[rank0]: ', trace(LOST)), footer).peerFailed).toBe(true);
  });
});

test('long lines that nearly match are read quickly', () => {
  const pieces = [' ', '1', 'a.', '(', '[1', '[00:00<', 'ERROR ', 'nccl', 'ncclA', ': F ', 'rank ', '─', HEADER];
  const log = pieces.flatMap((piece) => Array<string>(40).fill(piece.repeat(2000).slice(0, 2000)));
  const began = performance.now();
  read(...log);
  expect(performance.now() - began).toBeLessThan(2000);
});
