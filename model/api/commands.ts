/** A restart or a stop that is asked for on the object, and so under RBAC. */
import * as v from 'valibot';
import { parseJson } from '../json.js';
import { FLAG, type Infer, TEXT } from '../schemas.js';
import { clip, printable } from '../text.js';
import type { StoredMetadata } from './kubernetes.js';
import { REQUEST_ANNOTATION } from './names.js';

/** `restart` is the attempt to leave, so that it is met once. */
export const COMMAND = v.object({
  restart: v.optional(v.pipe(v.number(), v.integer())),
  reason: v.optional(TEXT),
  stop: FLAG,
});

export type Command = Infer<typeof COMMAND>;

/** The UID keeps a copy of the annotation from acting on another JobSet. */
export function encodeCommand(uid: string, { restart, reason, stop }: Command): string {
  return JSON.stringify({ uid, restart, reason: reason && clip(reason, 300), stop });
}

export function commandOn({ uid, annotations }: StoredMetadata): Command | undefined {
  const stored = parseJson(annotations?.[REQUEST_ANNOTATION]);
  if (!v.is(v.object({ ...COMMAND.entries, uid: v.literal(uid) }), stored)) return undefined;
  const { stop, restart, reason } = stored;
  if (stop) return { stop };
  return restart === undefined ? undefined : { restart, reason: reason && printable(clip(reason, 300)) };
}
