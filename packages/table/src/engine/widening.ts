import { type Batch, type Column, isChange, type TableSchema } from '@tailrace/core';
import { fromColumnType, type SqlType, typeKey } from '../values/index.ts';
import type { Blueprint } from './blueprint.ts';
import { keepsValues } from './table-layout.ts';

const INTEGER_DIGITS: Partial<Record<SqlType['kind'], number>> = { int2: 5, int4: 10, int8: 19 };

const wholeDigitsOf = ({ kind, precision = Infinity, scale = 0 }: SqlType): number | undefined =>
  kind === 'numeric' ? precision - scale : INTEGER_DIGITS[kind];

/** Whether every value of one type is also a value of another, though perhaps in another form. */
function fitsIn(narrow: SqlType, wide: SqlType): boolean {
  if (keepsValues(narrow, wide)) return true;
  if (narrow.element && wide.element) return fitsIn(narrow.element, wide.element);
  if (wide.kind === 'float8') return ['int2', 'int4', 'float4'].includes(narrow.kind);
  const [needed, room] = [wholeDigitsOf(narrow), wholeDigitsOf(wide)];
  if (needed === undefined || room === undefined) return false;
  return room >= needed && (room === Infinity || (wide.scale ?? 0) >= (narrow.scale ?? 0));
}

function widened(planned: Column, sent: Column, atStart: Column | undefined, isKey: boolean): Column {
  const [before, after] = [fromColumnType(planned.type), fromColumnType(sent.type)];
  // After a restart, what looked like a widening may have been log from before the column was narrowed.
  const isBack = atStart !== undefined && typeKey(fromColumnType(atStart.type)) === typeKey(after);
  const isRetyped = !keepsValues(after, before) && (fitsIn(before, after) || isBack);
  const isRelaxed = sent.nullable && !planned.nullable && !isKey;
  if (!isRetyped && !isRelaxed) return planned;
  return { ...planned, type: isRetyped ? sent.type : planned.type, nullable: planned.nullable || isRelaxed };
}

/**
 * The batches with the tables to plan by, if their changes give a kept column more values than the plan allows for: a
 * wider type, or NULL.
 */
export function withWiderTables(
  blueprint: Blueprint,
  batches: readonly Batch<unknown>[],
): Batch<unknown>[] | undefined {
  const plans = [...blueprint.tables.values()].filter(({ schema }) => schema);
  const wider = new Map<(typeof plans)[number], TableSchema>();
  for (const [input, { records, tables }] of batches.entries()) {
    const checked = new Map<string, TableSchema>();
    for (const record of records) {
      if (!isChange(record) || checked.get(record.table) === record.schema) continue;
      checked.set(record.table, record.schema);
      const plan = plans.find((each) => each.input === input && each.nameInStream === record.table);
      const schema = plan?.kept && (wider.get(plan) ?? plan.schema);
      if (!schema) continue;
      const columns = schema.columns.map((column) => {
        const isKey = schema.key.includes(column.name);
        const isThis = ({ name }: Column): boolean => name === column.name;
        const [sent, atStart] = [record.schema.columns.find(isThis), tables.get(record.table)?.columns.find(isThis)];
        return sent && (isKey || plan.kept?.has(column.name)) ? widened(column, sent, atStart, isKey) : column;
      });
      if (columns.some((column, at) => column !== schema.columns[at])) wider.set(plan, { ...schema, columns });
    }
  }
  if (wider.size === 0) return undefined;
  return batches.map((batch, input) => {
    const own = plans.filter((plan) => plan.input === input);
    return {
      ...batch,
      tables: new Map(own.map((plan) => [plan.nameInStream, (wider.get(plan) ?? plan.schema) as TableSchema])),
    };
  });
}
