import { mkdirSync, mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { afterAll } from '@jest/globals';
import { ProcessGroups } from '../../sandbox/process-groups.js';
import { findPrograms } from '../../sandbox/programs.js';
import { runProgram } from './programs.js';
import { sandbox } from './sandbox.js';

/** Gives a way to run Helm on the sandbox, with `values` as a values file. It is installed at first use. */
export function useHelm() {
  const dir = mkdtempSync(join(tmpdir(), 'jobset-helm-'));
  mkdirSync(join(dir, 'logs'));
  const site = { dir, groups: new ProcessGroups(), log: () => undefined, signal: new AbortController().signal };
  afterAll(() => site.groups.close().then(() => rmSync(dir, { recursive: true })));
  let finding: Promise<{ helm: string }> | undefined;
  const env = { KUBECONFIG: sandbox().info.kubeconfig, HOME: dir };
  return async (args: string[], values?: object) => {
    const { helm } = await (finding ??= findPrograms(site, ['helm']));
    return runProgram(helm, [...args, ...(values ? ['--values', '-'] : [])], { env, input: values });
  };
}
