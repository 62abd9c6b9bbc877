/** A restart or a stop that is asked for on the object, and so under RBAC. */
import { isObject, parseJson } from '../json.js';
import { clip, printable } from '../text.js';
import type { StoredMetadata } from './kubernetes.js';
import { REQUEST_ANNOTATION } from './names.js';

/** `restart` is the attempt to leave, so that it is met once. */
export type Command = Readonly<{ restart?: number; reason?: string; stop?: true }>;

/** The UID keeps a copy of the annotation from acting on another JobSet. */
export function encodeCommand(uid: string, { restart, reason, stop }: Command): string {
  return JSON.stringify({ uid, restart, reason: reason && clip(reason, 300), stop });
}

export function commandOn({ uid, annotations }: StoredMetadata): Command | undefined {
  const stored = parseJson(annotations?.[REQUEST_ANNOTATION]);
  if (!isObject(stored) || stored.uid !== uid) return undefined;
  if (stored.stop === true) return { stop: true };
  const { restart, reason } = stored;
  if (typeof restart !== 'number' || !Number.isInteger(restart)) return undefined;
  return { restart, ...(typeof reason === 'string' && { reason: printable(clip(reason, 300)) }) };
}
