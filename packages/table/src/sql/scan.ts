import type { ColumnAllocator, Scan } from '../plan/nodes.ts';
import type { TableDefinition } from './catalog.ts';
import type { Field } from './names.ts';

/** One reading of a table, with columns of its own. */
export function scanOf(
  table: TableDefinition,
  alias: string,
  allocator: ColumnAllocator,
): { plan: Scan; fields: Field[] } {
  const columns = table.columns.map((definition) => ({
    ...definition,
    column: allocator.create(`${alias}.${definition.name}`, definition.type),
  }));
  return {
    plan: {
      kind: 'scan',
      table: table.name,
      ofView: table.isView ?? false,
      columns: columns.map(({ name, column }) => ({ name, column })),
      key: table.key?.map((name) => columns.find((column) => column.name === name)?.column.index as number),
      notNull: columns.filter(({ notNull }) => notNull).map(({ column }) => column.index),
    },
    fields: columns.map(({ name, column, system }) => ({ name, expr: column, hidden: system })),
  };
}
