import { checkFunction } from '../model/options.ts';
import { eachRecord, NO_TABLES, type Operator, operator } from './operator.ts';
import { synchronous } from './synchronous.ts';

const NAME = 'mapRecords()';

/** Replaces each record by what a synchronous function returns. */
export function mapRecords<T, U>(project: (record: T) => U): Operator<T, U> {
  checkFunction(NAME, project, '(record) => newRecord');
  return operator(NAME, (batch) => ({
    ...batch,
    tables: NO_TABLES,
    records: eachRecord<T, U>(NAME, batch, (record, output) => output.push(synchronous(project(record)))),
  }));
}
