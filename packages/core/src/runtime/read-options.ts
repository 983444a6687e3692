import { z } from 'zod';
import type { Chunk } from '../contracts/source.ts';
import type { Deliver } from '../contracts/subscription.ts';
import { type Change, isChange } from '../model/change.ts';

export type Operations = readonly Change['op'][];

const ROW_OPERATIONS = ['snapshot', 'insert', 'update', 'delete', 'truncate'] as const;
const OPERATIONS = [...ROW_OPERATIONS, 'ddl'] as const;
const GROUPS = { all: OPERATIONS, rows: ROW_OPERATIONS, schema: ['ddl'] } as const;

const word = z.string().trim().toLowerCase();

export const readOptionsSchema = z.strictObject({
  deliver: z
    .union([word.pipe(z.enum(['all', 'rows', 'schema'])), z.array(word.pipe(z.enum(OPERATIONS))).min(1)], {
      error: `must be all, rows, schema, or a list of ${OPERATIONS.join(', ')}`,
    })
    .optional(),
  throttle: z
    .strictObject({ rowsPerSecond: z.number().min(0) })
    .nullable()
    .optional(),
});

/** In one order, so that two spellings of a choice are equal. */
export function operationsOf(deliver: Deliver = 'all'): Operations {
  return typeof deliver === 'string' ? GROUPS[deliver] : OPERATIONS.filter((op) => deliver.includes(op));
}

export function omittedRowOperations(operations: Operations): Operations {
  return ROW_OPERATIONS.filter((op) => !operations.includes(op));
}

/** Plain events have no operation, and pass. */
export function delivered<C extends Chunk<unknown>>(chunk: C, operations: Operations): C {
  if (operations.length === OPERATIONS.length) return chunk;
  const records = chunk.records.filter((record) => !isChange(record) || operations.includes(record.op));
  const bytes = Math.ceil((chunk.bytes * (records.length + 1)) / (chunk.records.length + 1));
  // Without snapshots, nothing would make up for a change that is withheld.
  return { ...chunk, records, bytes, withheld: operations.includes('snapshot') ? chunk.withheld : undefined };
}
