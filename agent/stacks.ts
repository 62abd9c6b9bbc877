/** Asks the workload's Python processes where they are, through sitecustomize.py. */
import { copyFileSync, existsSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { delimiter, join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { parseJson } from '../model/json.js';
import type { Stack } from '../model/verdict/stacks.js';
import { type Process, ranksAmong, unlessGone, variableOf } from './processes.js';

/** A stop is put off by so long. The least is for the other pods' ranks, which leave their collective once these die. */
const WAIT_MS = { least: 400, most: 600 };
const MOST_STACKS = 16;
/** The image may have no other folder that can be written. */
const PARENT = '/dev/shm';

export class Stacks {
  private readonly folder?: string;

  constructor(siteCustomize: string) {
    this.folder = unlessGone(() => {
      const folder = mkdtempSync(join(PARENT, 'jobset-agent-'));
      process.once('exit', () => rmSync(folder, { recursive: true, force: true }));
      copyFileSync(siteCustomize, join(folder, 'sitecustomize.py'));
      return folder;
    });
  }

  /** The environment for a command. */
  enable(env: NodeJS.ProcessEnv): NodeJS.ProcessEnv {
    return this.folder ? { ...env, PYTHONPATH: [this.folder, env.PYTHONPATH].filter(Boolean).join(delimiter) } : env;
  }

  async gather(all: readonly Process[]): Promise<Stack[]> {
    const fileOf = (pid: number, kind: string): string => join(this.folder ?? PARENT, `${pid}.${kind}`);
    const listens = ({ pid }: Process): boolean => existsSync(fileOf(pid, 'listens'));
    const ranks = ranksAmong(all.filter((each) => each.isStopped || listens(each))).slice(0, MOST_STACKS);
    const asked = ranks.filter(({ isStopped }) => !isStopped);
    for (const { pid } of asked) {
      rmSync(fileOf(pid, 'json'), { force: true });
      unlessGone(() => writeFileSync(fileOf(pid, 'asked'), ''));
    }
    const until = performance.now() + WAIT_MS.most;
    if (ranks.length > 0) await sleep(WAIT_MS.least);
    while (asked.some(({ pid }) => !existsSync(fileOf(pid, 'json'))) && performance.now() < until) await sleep(10);
    return ranks.map(({ pid, isStopped }) => {
      const given = variableOf(pid, 'RANK') ?? '';
      const rank = /^\d{1,9}$/.test(given) ? Number(given) : undefined;
      const answer = isStopped ? undefined : parseJson(unlessGone(() => readFileSync(fileOf(pid, 'json'), 'utf8')));
      return { rank, state: isStopped ? 'stopped' : answer ? 'answered' : 'silent', ...(answer as object) };
    });
  }
}
