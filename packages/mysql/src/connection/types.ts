import type { ColumnType } from '@tailrace/core';
import { columnTypeOf as commonTypeOf, mysqlType } from '@tailrace/formats/authoring';

/** Types that only one of the two servers has. */
const OWN_TYPES = new Map<string, ColumnType>([
  ['uuid', { kind: 'uuid' }],
  ['vector', { kind: 'bytes' }],
]);

/** Without what only affects display, which the binary log does not record. */
function canonical(declaration: string): string {
  if (/^(enum|set)\(/.test(declaration)) return declaration;
  return declaration
    .replace(/ \/\*.*\*\/| zerofill/g, '')
    .replace(/^(\w*int|year|float|double)\([\d,]+\)/, '$1')
    .replace(/^(float|double|decimal\S*) unsigned/, '$1')
    .replace('geomcollection', 'geometrycollection');
}

/**
 * The common type for a `COLUMN_TYPE` of `information_schema.columns`, with the declaration as its `native` name.
 * MariaDB's `inet4` and `inet6`, and `bit(n)` as a string of n digits, are of kind `other`.
 */
export function columnTypeOf(declaration: string): ColumnType {
  const name = canonical(declaration);
  const declared = mysqlType(name);
  const type = declared ? commonTypeOf(declared) : OWN_TYPES.get(name.replace(/\(.*/, ''));
  return { ...(type ?? { kind: 'other' }), native: { dialect: 'mysql', name } };
}
