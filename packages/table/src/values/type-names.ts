import { type Node, parseSync, type TypeName } from 'libpg-query';
import { BindError, unsupported } from './errors.ts';
import { arrayOf, isScalarKind, type ScalarKind, type SqlType, types } from './types.ts';

const SERIALS = new Map<string, ScalarKind>([
  ['smallserial', 'int2'],
  ['serial', 'int4'],
  ['bigserial', 'int8'],
]);

/** The bits of an interval's modifier, from its smallest field up. */
const INTERVAL_FIELDS = [
  [1 << 11, 'minute'],
  [1 << 10, 'hour'],
  [1 << 3, 'day'],
  [1 << 1, 'month'],
  [1 << 2, 'year'],
] as const;
const SECOND = 1 << 12;
const MINUTE_TO_SECOND = SECOND | (1 << 11);
const MAX_LENGTH = 10_485_760;

/** The parts of a qualified name, without a leading `pg_catalog`. */
export function nameOf(parts: readonly Node[] | undefined): string {
  const names = (parts ?? []).map((part) => ('String' in part ? part.String.sval : '*'));
  return (names.length > 1 && names[0] === 'pg_catalog' ? names.slice(1) : names).join('.');
}

function withModifiers(kind: ScalarKind, modifiers: readonly number[], location: number | undefined): SqlType {
  const within = (what: string, value: number, least: number, most: number): number => {
    if (value >= least && value <= most) return value;
    throw new BindError('22023', `${what} ${value} must be between ${least} and ${most}`, location);
  };
  const secondDigits = (digits: number): number => within(`${kind} precision`, Math.min(digits, 6), 0, 6);
  const [first, second] = modifiers;
  if (first === undefined) return types[kind];
  switch (kind) {
    case 'numeric':
      return {
        kind,
        precision: within('NUMERIC precision', first, 1, 1000),
        scale: within('NUMERIC scale', second ?? 0, -1000, 1000),
      };
    case 'varchar':
    case 'bpchar':
      return { kind, length: within('length', first, 1, MAX_LENGTH) };
    case 'time':
    case 'timetz':
    case 'timestamp':
    case 'timestamptz':
      return { kind, precision: secondDigits(first) };
    case 'interval':
      if (first === MINUTE_TO_SECOND) unsupported('INTERVAL MINUTE TO SECOND', location);
      if (first & SECOND) return second === undefined ? types.interval : { kind, precision: secondDigits(second) };
      return { kind, field: INTERVAL_FIELDS.find(([bit]) => first & bit)?.[1] };
    default:
      throw new BindError('42601', `type modifier is not allowed for type "${kind}"`, location);
  }
}

/** The type that a cast or a column definition names. */
export function typeFromAst({ names, typmods = [], arrayBounds, location }: TypeName): SqlType {
  const name = nameOf(names);
  const kind = SERIALS.get(name) ?? name;
  if (!isScalarKind(kind) || kind === 'other' || kind === 'unknown') {
    throw new BindError('42704', `type "${name}" does not exist or is not supported`, location);
  }
  const modifiers = typmods.map((node) => {
    if ('A_Const' in node && node.A_Const.ival) return node.A_Const.ival.ival ?? 0;
    throw new BindError('42601', 'type modifiers must be integers', location);
  });
  const type = withModifiers(kind, modifiers, location);
  return arrayBounds ? arrayOf(type) : type;
}

/** The type that a text such as `numeric(10, 2)[]` names. The parser must be loaded. */
export function typeNamed(text: string, location?: number): SqlType {
  try {
    const [statement] = parseSync(`select cast(null as ${text})`).stmts ?? [];
    const [target] =
      statement?.stmt && 'SelectStmt' in statement.stmt ? (statement.stmt.SelectStmt.targetList ?? []) : [];
    const cast = target && 'ResTarget' in target ? target.ResTarget.val : undefined;
    return typeFromAst((cast && 'TypeCast' in cast && cast.TypeCast.typeName) || {});
  } catch {
    throw new BindError('42704', `type "${text}" does not exist or is not supported`, location);
  }
}
