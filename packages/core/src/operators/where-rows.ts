import type { Batch } from '../contracts/batch.ts';
import type { AnyChange, Change, Row, RowOf } from '../model/change.ts';
import { asDelete, asInsert, isWhole, missingImages } from '../model/images.ts';
import { checkFunction } from '../model/options.ts';
import { eachRecord, type Operator, operator } from './operator.ts';
import { requireChange } from './require-change.ts';
import { synchronous } from './synchronous.ts';

const NAME = 'whereRows()';
const NEED = 'it must see whole rows to tell which enter and leave';

/** Keeps the rows that pass a test: a row that stops passing is deleted, and one that starts is inserted whole. */
export function whereRows<C extends AnyChange>(test: (row: RowOf<C>, table: C['table']) => boolean): Operator<C, C> {
  checkFunction(NAME, test, '(row) => boolean');
  function narrow(change: Change): Change | undefined {
    const { table, schema } = change;
    const passes = (row: Row): boolean => synchronous(test(row as RowOf<C>, table));
    if (!schema.fullImages) throw missingImages(NEED, table, schema);

    switch (change.op) {
      case 'snapshot':
      case 'insert':
        return passes(change.after) ? change : undefined;
      case 'delete':
        // completeRows() passes on the delete of a row that it never saw. Deleting an absent row is harmless.
        return !isWhole(change.before, schema) || passes(change.before) ? change : undefined;
      case 'update': {
        const { before, after } = change;
        if (!isWhole(before, schema) || !isWhole(after, schema)) throw missingImages(NEED, table, schema);
        if (passes(before)) return passes(after) ? change : asDelete(change);
        return passes(after) ? asInsert(change) : undefined;
      }
      default:
        return change;
    }
  }

  return operator(NAME, (batch: Batch<C>) => {
    if (batch.epoch.opening) {
      for (const [table, schema] of batch.tables) if (!schema.fullImages) throw missingImages(NEED, table, schema);
    }
    const records = eachRecord<C, C>(NAME, batch, (record, output) => {
      const kept = narrow(requireChange(record));
      if (kept) output.push(kept as C);
    });
    return { ...batch, records };
  });
}
