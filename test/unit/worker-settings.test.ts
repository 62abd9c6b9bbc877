import { existsSync } from 'node:fs';
import { expect, test } from '@jest/globals';
import { checkEnvironment, readSettings } from '../../worker/settings.js';

const usual = {
  taskQueue: 'jobset',
  kubeRate: '500',
  kubeConcurrency: '100',
  sweepInterval: '30s',
  maxHistoryEvents: '2000',
  logLevel: 'info',
};

test('settings are read into numbers, addresses and options', () => {
  const settings = readSettings({
    ...usual,
    sweepInterval: '1m30s',
    http: '[::1]:8080',
    metrics: 'localhost:9090',
    default: ['restart-backoff=10s,deadline=1h', 'temporal-jobset.dev/suspend-strategy=Recreate'],
  });
  expect(settings).toMatchObject({
    kube: { rate: 500, concurrency: 100 },
    sweepIntervalMs: 90_000,
    http: { host: '::1', port: 8080 },
    metrics: { host: '127.0.0.1', port: 9090 },
    activities: { defaults: { restartBackoff: 10_000, deadline: 3_600_000, suspendStrategy: 'Recreate' } },
  });
});

test('a port with no address is on every family that the kernel has', () => {
  const hasIpv6 = process.platform !== 'linux' || existsSync('/proc/net/if_inet6');
  expect(readSettings({ ...usual, http: ':8080' }).http).toEqual({ host: hasIpv6 ? '::' : '0.0.0.0', port: 8080 });
});

test.each([
  [{ kubeRate: '0' }, '--kube-rate: "0" is not a whole number'],
  [{ kubeConcurrency: '1O0' }, '--kube-concurrency: "1O0" is not a whole number'],
  [{ maxHistoryEvents: '60000' }, 'from 1 to 40000'],
  [{ sweepInterval: '30' }, '--sweep-interval: "30" is not a duration'],
  [{ sweepInterval: '0' }, '--sweep-interval: "0" is not a duration'],
  [{ http: '8080' }, '--http: "8080" is not an IP address and a port'],
  [{ metrics: '127.0.0.1:70000' }, '--metrics: "127.0.0.1:70000" is not an IP address and a port'],
  [{ default: ['deadline'] }, '--default: "deadline" is not option=value'],
  [{ default: ['deadline=soon'] }, '--default deadline: must be a duration'],
  [{ default: ['restart-bakoff=1s'] }, 'did you mean "restart-backoff"?'],
  [{ default: ['state=1'] }, '--default: there is no option "state"'],
])('%j is refused', (flags, message) => {
  expect(() => readSettings({ ...usual, ...flags })).toThrow(message);
});

const variables = ['JOBSET_NAMESPACES', 'JOBSET_ASSIGNED_ONLY', 'JOBSET_HTTP'];

test.each([
  ['JOBSET_NAMESPCES', 'JOBSET_NAMESPACES'],
  ['JOBSET_ASSIGNEDONLY', 'JOBSET_ASSIGNED_ONLY'],
  ['jobset_assigned-only', 'JOBSET_ASSIGNED_ONLY'],
  ['TEMPORAL_ADRESS', 'TEMPORAL_ADDRESS'],
  ['TEMPORAL_APIKEY', 'TEMPORAL_API_KEY'],
])('the variable %s is taken for a slip of %s', (name, meant) => {
  expect(() => checkEnvironment(variables, { [name]: 'x' })).toThrow(
    `${name} is not a setting; did you mean ${meant}?`,
  );
});

test.each(['JOBSET_NAMESPACES', 'JOBSET_NAMESPACE', 'JOBSET_PORT', 'JOBSET_SERVICE_HOST', 'TEMPORAL_CLI', 'PATH'])(
  'the variable %s is let be',
  (name) => expect(() => checkEnvironment(variables, { [name]: 'x' })).not.toThrow(),
);
