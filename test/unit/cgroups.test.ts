import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { expect, test } from '@jest/globals';
import { CONTROLLERS, hierarchies } from '../../sandbox/real/cgroups.js';

test('on cgroup v2 the controllers that are available count, and not those that systemd has handed on', () => {
  const mount = mkdtempSync(join(tmpdir(), 'jobset-cgroup-'));
  writeFileSync(join(mount, 'cgroup.controllers'), 'cpuset cpu io memory pids\n');
  writeFileSync(join(mount, 'cgroup.subtree_control'), 'memory pids\n');
  const found = hierarchies(mount);
  rmSync(mount, { recursive: true });
  expect(found).toEqual([{ name: '', parent: mount, controllers: expect.arrayContaining(CONTROLLERS) }]);
});
