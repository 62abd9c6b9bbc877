import { execFile } from 'node:child_process';
import { promisify } from 'node:util';
import { packageFile } from '../paths.js';
import type { Ports } from '../ports.js';
import type { ServiceSpec } from '../service.js';
import { type GateSettings, OWN_NETWORK } from './settings.js';

/** Some systems let only root make a network namespace. */
export function canMakeNetwork(bwrap: string): Promise<boolean> {
  return promisify(execFile)(bwrap, [...OWN_NETWORK, process.execPath, '--version']).then(
    () => true,
    () => false,
  );
}

export function behindGate(bwrap: string, { temporal, ui }: Ports, server: ServiceSpec): ServiceSpec {
  const settings: GateSettings = { bwrap, ports: { temporal, ui }, program: server.program, args: server.args };
  const args = [packageFile('dist/sandbox/gate/outside.js'), JSON.stringify(settings)];
  return { ...server, program: process.execPath, args };
}
