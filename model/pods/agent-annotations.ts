/** What the agents write on the pods of a JobSet that restarts in place. */
import type { Pod } from '../api/kubernetes.js';
import { EXIT_ANNOTATION, IN_PLACE_ATTEMPT_ANNOTATION } from '../api/names.js';

/** `at` is in ISO 8601. */
export type CommandExit = Readonly<{ container: string; exitCode: number; at: string }>;

/** Our agent logs this, and a number, before the command of each attempt but the first. */
export const STARTING_IN_PLACE = 'starting in-place attempt';

export function inPlaceAttemptOf({ metadata }: Pod): number | undefined {
  const text = metadata.annotations?.[IN_PLACE_ATTEMPT_ANNOTATION] ?? '';
  return /^\d{1,9}$/.test(text) ? Number(text) : undefined;
}

export function formatExit({ container, exitCode, at }: CommandExit): string {
  return `${container} ${exitCode} ${at}`;
}

export function exitOf({ metadata }: Pod): CommandExit | undefined {
  const [, container, code, at] =
    /^([-a-z0-9]{1,63}) (\d{1,3}) (\S+)$/.exec(metadata.annotations?.[EXIT_ANNOTATION] ?? '') ?? [];
  return container && at ? { container, exitCode: Number(code), at } : undefined;
}
