import { type Field, fieldsOf, idIn, queryValue } from '../documents/fields.ts';
import { idText } from '../documents/values.ts';
import { parseName } from '../server/catalog.ts';
import type { Connection, Found } from '../server/connection.ts';
import { hasCode, SNAPSHOT_GONE } from '../server/errors.ts';
import type { Time } from '../server/time.ts';
import type { StreamEvent } from './events.ts';

export interface LookedUp {
  /** An update whose document is gone has none. Its delete follows. */
  readonly documents: ReadonlyMap<StreamEvent, Buffer>;
  /** Collections whose past was no longer there, with the later time that was read instead. */
  readonly ahead: ReadonlyMap<string, Time>;
  readonly bytes: number;
}

/** Updates of one collection whose documents no other transaction touches until `at`, so that one query serves. */
interface Query {
  readonly table: string;
  readonly updates: Map<StreamEvent, Field>;
  readonly keys: Set<string>;
  at: Time;
}

const CONCURRENCY = 8;
const MAX_BYTES = 16 * 1024 * 1024;

const lacksDocument = ({ operation, after }: StreamEvent): boolean => operation === 'update' && !after;

function queriesFor(events: readonly StreamEvent[], unfinished: Time | undefined): Query[] {
  const transactions = new Map<string, { table: string; time: Time; ids: Map<StreamEvent, Field> }>();
  for (const event of events) {
    const { table, time, id } = event;
    const transaction = transactions.get(time + table) ?? { table, time, ids: new Map() };
    transactions.set(time + table, transaction);
    if (id) transaction.ids.set(event, id);
  }
  const queries: Query[] = [];
  const open = new Map<string, Query>();
  for (const { table, time, ids } of transactions.values()) {
    const touches = ({ keys }: Query): boolean => [...ids.values()].some((id) => keys.has(idText(id)));
    const earlier = open.get(table);
    if (earlier && (time === unfinished || touches(earlier))) open.delete(table);
    for (const [event, id] of ids) {
      if (!lacksDocument(event)) continue;
      const query: Query = open.get(table) ?? { table, updates: new Map(), keys: new Set(), at: time };
      if (query.updates.size === 0) queries.push(query);
      open.set(table, query);
      query.updates.set(event, id);
      query.keys.add(idText(id));
      query.at = time;
    }
  }
  return queries;
}

async function run(connection: Connection, { table, updates, at }: Query): Promise<Found> {
  const { schema, name } = parseName(table);
  const filter = { _id: { $in: [...updates.values()].map(queryValue) } };
  const command = { find: name, filter, batchSize: updates.size + 1 };
  try {
    return await connection.find(schema, command, { at });
  } catch (error) {
    if (!hasCode(error, ...SNAPSHOT_GONE)) throw error;
    return connection.find(schema, command, { notBefore: at });
  }
}

/**
 * Reads updated documents as they were at their update's commit. The server's own `updateLookup` reads them as they
 * are now, which shows states that the collection never had. Undefined if they are too large to hold at once.
 */
export async function lookUp(
  connection: Connection,
  events: readonly StreamEvent[],
  unfinished: Time | undefined,
): Promise<LookedUp | undefined> {
  const queries = events.some(lacksDocument) ? queriesFor(events, unfinished) : [];
  const documents = new Map<StreamEvent, Buffer>();
  const ahead = new Map<string, Time>();
  let bytes = 0;
  while (queries.length > 0) {
    const wave = queries.splice(0, CONCURRENCY).map(async (query) => ({ query, found: await run(connection, query) }));
    for (const { query, found } of await Promise.all(wave)) {
      const byKey = new Map(found.documents.map((document) => [idText(idIn(fieldsOf(document))), document]));
      for (const [event, id] of query.updates) {
        const document = byKey.get(idText(id));
        if (document) documents.set(event, document);
        bytes += document?.length ?? 0;
      }
      if (events.length > 1 && (found.isCut || bytes > MAX_BYTES)) return undefined;
      if (found.at > query.at && found.at > (ahead.get(query.table) ?? '')) ahead.set(query.table, found.at);
    }
  }
  return { documents, ahead, bytes };
}
