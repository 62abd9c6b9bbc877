/** The search attributes that our workflows set. Without them, every workflow task would fail. */
import type { Client } from '@temporalio/client';
import { setTimeout as sleep } from 'node:timers/promises';
import { SearchAttribute, searchAttributeType as typeOf } from '../model/api/names.js';
import { SetupError } from '../model/setup-error.js';
import { promptly } from '../temporal/connect.js';
import { Grpc, hasGrpcCode, reasonOf } from '../temporal/errors.js';

/** The values of Temporal's `IndexedValueType`. */
const TYPE_CODES = { Keyword: 2, Int: 3 } as const;

/** Temporal's frontends learn of a new attribute when their caches expire. */
const PROPAGATION_MS = 90_000;

/** Asks by using each in a query, since Temporal Cloud does not offer the operator API. */
export async function missingSearchAttributes(client: Client): Promise<string[]> {
  const names = Object.values(SearchAttribute);
  const usable = await Promise.all(names.map((name) => isUsable(client, name)));
  return names.filter((_, i) => !usable[i]);
}

/** Gives the names that it added. */
export async function installSearchAttributes(client: Client): Promise<string[]> {
  const missing = await missingSearchAttributes(client);
  if (missing.length === 0) return [];
  await add(client, missing);
  for (const deadline = Date.now() + PROPAGATION_MS; (await missingSearchAttributes(client)).length > 0;) {
    if (Date.now() > deadline) {
      throw new SetupError(
        'Temporal took the search attributes but does not serve them yet: run `jobset install` again',
      );
    }
    await sleep(250);
  }
  return missing;
}

async function isUsable(client: Client, name: string): Promise<boolean> {
  const query = `${name} = ${typeOf(name) === 'Int' ? '-1' : '"-"'}`;
  try {
    await promptly(client, () =>
      client.workflowService.countWorkflowExecutions({ namespace: client.options.namespace, query }),
    );
    return true;
  } catch (cause) {
    if (hasGrpcCode(cause, Grpc.invalidArgument)) return false;
    throw new SetupError(`cannot query Temporal's visibility store: ${reasonOf(cause)}`, { cause });
  }
}

async function add(client: Client, names: string[]): Promise<void> {
  const { namespace } = client.options;
  const { operatorService } = client.connection;
  try {
    await client.withDeadline(Date.now() + PROPAGATION_MS, async () => {
      const { customAttributes } = await operatorService.listSearchAttributes({ namespace });
      const clash = names.find(
        (name) => name in customAttributes && Number(customAttributes[name]) !== TYPE_CODES[typeOf(name)],
      );
      if (clash) {
        throw new SetupError(
          `the search attribute ${clash} exists, but is not of type ${typeOf(clash)}: remove it, or use another Temporal namespace`,
        );
      }
      const absent = names.filter((name) => !(name in customAttributes));
      const searchAttributes = Object.fromEntries(absent.map((name) => [name, TYPE_CODES[typeOf(name)]]));
      if (absent.length > 0) await operatorService.addSearchAttributes({ namespace, searchAttributes });
    });
  } catch (cause) {
    if (cause instanceof SetupError) throw cause;
    const wanted = names.map((name) => `${name} (${typeOf(name)})`).join(', ');
    const remedy = hasGrpcCode(cause, Grpc.denied, Grpc.unimplemented, Grpc.unauthenticated)
      ? "Have an administrator add them; on Temporal Cloud, that is in the namespace's settings"
      : 'Mend that';
    throw new SetupError(
      `Temporal would not add the search attributes ${wanted} to the namespace "${namespace}": ${reasonOf(cause)}\n` +
        `${remedy}, then run \`jobset install\` again.`,
      { cause },
    );
  }
}
