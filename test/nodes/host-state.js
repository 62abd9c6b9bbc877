// What real nodes must leave as they found it, as lines to compare.
import { readdirSync, readFileSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { hierarchies } from '../../dist/sandbox/real/cgroups.js';

/** The kernel changes the first two by itself, and the others cannot be read as settings. */
const NOT_SETTINGS = /\/(ns_last_pid|perf_event_max_sample_rate|stable_secret|stat_refresh|binfmt_misc\/.*)$/;

export function hostState() {
  const entries = (folder, options) => readdirSync(folder, { withFileTypes: true, ...options });
  const cgroups = hierarchies().flatMap(({ parent }) =>
    entries(parent).flatMap((entry) => (entry.isDirectory() ? [join(parent, entry.name)] : [])),
  );
  const sysctls = readdirSync('/proc/sys', { recursive: true })
    .map((name) => join('/proc/sys', name))
    .filter((file) => !NOT_SETTINGS.test(file) && (statSync(file).mode & 0o170600) === 0o100600);
  return [
    ...readFileSync('/proc/self/mounts', 'utf8')
      .split('\n')
      .map((line) => `mount ${line}`),
    ...readdirSync('/sys/class/net').map((name) => `interface ${name}`),
    ...cgroups.map((path) => `cgroup ${path}`),
    ...sysctls.map((file) => `sysctl ${file} ${readFileSync(file, 'utf8').trim()}`),
  ];
}

export function changesSince(before) {
  const now = hostState();
  return [
    ...before.filter((line) => !now.includes(line)).map((line) => `- ${line}`),
    ...now.filter((line) => !before.includes(line)).map((line) => `+ ${line}`),
  ];
}
