/** From a document's syntax tree to the JSON that kubectl would send, and from a field back to its place. */
import {
  type Alias,
  type Document,
  isAlias,
  isMap,
  isNode,
  isScalar,
  isSeq,
  type Node,
  type Scalar,
  visit,
  type YAMLMap,
} from 'yaml';
import { isObject } from '../../model/json.js';
import { didYouMean } from '../../model/validation/near-miss.js';
import { quote } from '../../model/validation/problems.js';
import { type Budget, MAX_ALIASED_VALUES, MAX_NESTING } from './budget.js';
import { type Plain, readPlain } from './scalars.js';
import { NO_BREAK_SPACE, TOO_DEEP } from './syntax.js';
import type { SourceText } from './text.js';

const CORE_TAG = 'tag:yaml.org,2002:';
const MAX_FAULTS = 100;

const offsetOf = (node: unknown): number | undefined => (isNode(node) ? node.range?.[0] : undefined);
const isMergeKey = (key: unknown): boolean => isScalar(key) && key.source === '<<' && key.type === 'PLAIN';

export class ReadDocument {
  readonly value: unknown;
  /** What is wrong but leaves a value, and so does not matter in a document that is skipped. */
  readonly faults = new Set<string>();
  readonly warnings = new Set<string>();
  private readonly targets = new Map<Alias, Node>();

  constructor(
    private readonly source: SourceText,
    private readonly document: Document.Parsed,
    private readonly budget: Budget,
  ) {
    this.resolveAliases();
    this.value = this.read(document.contents, 0);
  }

  /** Where the field is or, if it is missing, the nearest one around it. A scalar is located at its value. */
  locate(keys: string[], at: 'key' | 'value' = 'value'): string {
    let node: unknown = this.document.contents;
    let offset = offsetOf(node) ?? 0;
    for (const [depth, key] of keys.entries()) {
      const found = this.child(node, key);
      if (!found) break;
      node = found.value;
      const atValue = at === 'value' && depth === keys.length - 1 && isScalar(node) && node.source !== '';
      offset = offsetOf(atValue ? node : found.key) ?? offset;
    }
    return this.source.at(offset);
  }

  private child(parent: unknown, key: string): { key: unknown; value: unknown } | undefined {
    const node = this.target(parent);
    if (isSeq(node)) {
      const item = node.items[Number(key)];
      return item ? { key: item, value: item } : undefined;
    }
    for (const pair of isMap(node) ? node.items.toReversed() : []) {
      const name = this.target(pair.key);
      if (isScalar(name) && String(scalarValue(name)) === key) return pair;
      if (!isMergeKey(pair.key)) continue;
      for (const merged of isSeq(pair.value) ? pair.value.items : [pair.value]) {
        const found = this.child(merged, key);
        if (found) return found;
      }
    }
    return undefined;
  }

  private target(node: unknown): unknown {
    return isAlias(node) ? this.targets.get(node) : node;
  }

  private resolveAliases(): void {
    const anchors = new Map<string, Node>();
    visit(this.document, {
      Value: (_key, node) => void (node.anchor && anchors.set(node.anchor, node)),
      Alias: (_key, alias, ancestors) => {
        const { source: name } = alias;
        const target = anchors.get(name);
        if (!target)
          throw this.error(alias, `no anchor ${quote(name)} comes before${didYouMean(name, anchors.keys())}`);
        if (ancestors.includes(target)) throw this.error(alias, `the alias ${quote(name)} is inside its own anchor`);
        this.targets.set(alias, target);
      },
    });
  }

  /** `via` is the outermost alias that is being expanded. */
  private read(node: unknown, depth: number, via?: Alias): unknown {
    if (depth > MAX_NESTING) throw this.error(via ?? node, TOO_DEEP);
    if (via && --this.budget.aliasedValues < 0) {
      throw this.error(via, `aliases expand to more than the limit of ${MAX_ALIASED_VALUES} values`);
    }
    if (isAlias(node)) return this.read(this.target(node), depth, via ?? node);
    if (isSeq(node)) return node.items.map((item) => this.read(item, depth + 1, via));
    if (isMap(node)) return this.readMap(node, depth, via);
    if (!isScalar(node)) return null;
    const value = scalarValue(node);
    if (
      typeof value === 'number' &&
      Math.abs(value) > Number.MAX_SAFE_INTEGER &&
      /^[-+]?\d+$/.test(node.source ?? '')
    ) {
      this.fault(node, `${node.source} is too large to keep all its digits; quote it or make it smaller`);
    }
    return value;
  }

  private readMap(map: YAMLMap, depth: number, via?: Alias): unknown {
    const fields = new Map<string, unknown>();
    const written = new Set<string>();
    for (const pair of map.items) {
      const value = this.read(pair.value, depth + 1, via);
      if (isMergeKey(pair.key)) {
        // In kubectl, unlike in YAML's specification, a merge overrides the keys that stand before it.
        for (const merged of [value].flat().reverse()) {
          if (isObject(merged)) for (const [key, field] of Object.entries(merged)) fields.set(key, field);
          else this.fault(pair.key, '<< takes a mapping or a list of mappings');
        }
        continue;
      }
      const name = this.read(pair.key, depth + 1, via) as Plain | object;
      if (typeof name === 'object') {
        const advice = name ? '; is this a template that has yet to be rendered?' : '; put it in quotes';
        this.fault(pair.key ?? map, `a key must be a string, not ${quote(name)}${advice}`);
        continue;
      }
      const key = String(name);
      if (key.includes('\u00a0')) this.fault(pair.key, NO_BREAK_SPACE);
      else if (written.has(key) && depth === 0 && key === 'kind') {
        this.fault(pair.key, `duplicate key ${quote(key)}; is a "---" missing between two documents?`);
      } else if (written.has(key) && this.warnings.size < MAX_FAULTS) {
        const place = this.source.at(offsetOf(pair.key) ?? 0);
        this.warnings.add(`${place} warning: duplicate key ${quote(key)}; the last one counts, as it does for kubectl`);
      }
      written.add(key);
      fields.set(key, value);
    }
    return Object.fromEntries(fields);
  }

  private fault(node: unknown, message: string): void {
    if (this.faults.size < MAX_FAULTS) this.faults.add(`${this.source.at(offsetOf(node) ?? 0)} ${message}`);
  }

  private error(node: unknown, message: string): Error {
    return this.source.error(offsetOf(node) ?? 0, message);
  }
}

function scalarValue({ source = '', tag, type }: Scalar): Plain {
  if (tag === undefined) return type === 'PLAIN' || type === undefined ? readPlain(source) : source;
  if (tag === `${CORE_TAG}binary`) return Buffer.from(source, 'base64').toString();
  return ['int', 'float', 'bool', 'null'].some((name) => tag === CORE_TAG + name) ? readPlain(source) : source;
}
