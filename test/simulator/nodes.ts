/** A small model of the nodes: their readiness, their clocks, and the logs that they serve. */
import { NODE_LABEL } from '../../model/api/names.js';
import { digest } from '../../model/digest.js';
import { after, now } from './clock.js';

export const NODES = ['n0', 'n1', 'n2', 'n3'];

/** Rare enough that a rotation can take the only line within a timeout. */
const LINE_MS = 25_000;

export class Nodes {
  private readonly downUntil = new Map<string, number>();
  /** By the UID of each pod that runs or ran. */
  readonly logs = new Map<
    string,
    { from: number; keptFrom: number; hungAt: number; error?: { at: number; text: string } }
  >();
  readonly listeners = new Set<(node: object) => void>();
  /** The times for which a node was down on purpose, and for longer than a moment. */
  readonly losses: { name: string; from: number; until: number }[] = [];
  /** A restart in place ends a pod's hang, and this remembers it. */
  readonly everHung = new Set<string>();
  /** A node that has died answers nothing, and is called NotReady only later. */
  readonly silentUntil = new Map<string, number>();
  /** Each Job goes to the node of its index, where it may. */
  spreads = false;
  skewMs = 0;
  names = NODES;
  logsBrokenUntil = 0;

  upAt = (name: string) => Math.max(this.downUntil.get(name) ?? 0, this.silentUntil.get(name) ?? 0);
  isUp = (name: string) => this.upAt(name) <= now();

  objectOf = (name: string) => ({
    metadata: { name },
    status: { conditions: [{ type: 'Ready', status: (this.downUntil.get(name) ?? 0) <= now() ? 'True' : 'Unknown' }] },
  });

  hang() {
    for (const [uid, log] of this.logs) {
      log.hungAt = Math.min(log.hungAt, now());
      this.everHung.add(uid);
    }
  }

  takeDown(name: string, ms: number) {
    this.downUntil.set(name, Math.max(this.upAt(name), now() + ms));
    const tell = () => this.listeners.forEach((listener) => listener(this.objectOf(name)));
    tell();
    after(tell, ms);
  }

  /** The first that the pod's affinity allows. A node that is down takes it too, and it runs on there. */
  placeFor({ affinity }, index: number) {
    const [term] = affinity?.nodeAffinity.requiredDuringSchedulingIgnoredDuringExecution.nodeSelectorTerms ?? [];
    const avoided = term?.matchExpressions.find(({ key }) => key === NODE_LABEL)?.values ?? [];
    const allowed = this.names.filter((name) => !avoided.includes(digest(name)));
    const up = allowed.filter(this.isUp);
    return up[this.spreads ? index % up.length : 0] ?? allowed[0];
  }

  /** Undefined if it cannot be read. */
  read({ metadata, spec }, { sinceSeconds = Infinity, timestamps, limitBytes }) {
    const log = this.logs.get(metadata.uid);
    if (!log || !this.isUp(spec.nodeName) || now() < this.logsBrokenUntil) return undefined;
    const since = Math.max(log.keptFrom, now() - sinceSeconds * 1000);
    let text = '';
    for (let at = log.from; at <= Math.min(now(), log.hungAt); at += LINE_MS) {
      if (at >= since) text += `${timestamps ? `${new Date(at + this.skewMs).toISOString()} ` : ''}step\n`;
    }
    const { at = 0, text: error = '' } = log.error ?? {};
    if (at >= since)
      text += error.replace(/^(?=.)/gm, timestamps ? `${new Date(at + this.skewMs).toISOString()} ` : '');
    return text.slice(0, limitBytes);
  }
}
