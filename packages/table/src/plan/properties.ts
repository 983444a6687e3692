import type { Expr } from '../expressions/index.ts';
import { type Group, idsOf, type Join, joinsColumns, memoized, type Plan, type Rank } from './nodes.ts';
import { bareColumn, type Comparison, classifyConditions } from './predicates.ts';

/** Columns that no two rows share, NULLs counting as equal. An empty key means at most one row. */
export type Key = readonly number[];

const MAX_KEYS = 16;

/** Whether a row of the other input matches at most one row of `plan`, given what these expressions must equal. */
export function isUniqueOn(plan: Plan, exprs: readonly Expr[]): boolean {
  const bound = new Set(exprs.map((expr) => bareColumn(expr)?.index));
  return keysOf(plan).some((key) => key.every((id) => bound.has(id)));
}

/** The keys again, with columns exchanged for those that a join made equal to them. */
function withEquals(keys: readonly Key[], equalities: readonly Comparison[]): Key[] {
  let all = [...keys];
  for (const { left, right } of equalities) {
    const [a, b] = [bareColumn(left)?.index, bareColumn(right)?.index];
    if (a === undefined || b === undefined) continue;
    const exchanged = (from: number, to: number): Key[] =>
      all.filter((key) => key.includes(from)).map((key) => [...new Set(key.map((id) => (id === from ? to : id)))]);
    all = [...all, ...exchanged(a, b), ...exchanged(b, a)].slice(0, MAX_KEYS);
  }
  return all;
}

function joinKeys({ type, left, right, conditions }: Join): readonly Key[] {
  if (!joinsColumns(type) || type === 'single') return keysOf(left);
  const pairs = (leftKeys: readonly Key[]): Key[] =>
    leftKeys.flatMap((a) => keysOf(right).map((b) => [...a, ...b])).slice(0, MAX_KEYS);
  // A padded row must not look like a row of the left input.
  if (type === 'full') return pairs(keysOf(left).filter((key) => key.some((id) => notNullOf(left).has(id))));
  const { equalities } = classifyConditions(conditions, idsOf(left), idsOf(right));
  const keeps = (kept: Plan, other: Plan, side: 'left' | 'right'): readonly Key[] =>
    isUniqueOn(
      other,
      equalities.map((equality) => equality[side]),
    )
      ? keysOf(kept)
      : [];
  const kept = [...keeps(left, right, 'right'), ...(type === 'inner' ? keeps(right, left, 'left') : [])];
  const keys = kept.length > 0 ? kept : pairs(keysOf(left));
  return type === 'inner' ? withEquals(keys, equalities) : keys;
}

function rankKeys(plan: Rank): readonly Key[] {
  const partition = plan.partition.map((expr) => bareColumn(expr)?.index);
  if (plan.function !== 'row_number' || !partition.every((id) => id !== undefined)) return keysOf(plan.input);
  if (plan.limit - plan.offset <= 1) return [partition, ...keysOf(plan.input)];
  return [...keysOf(plan.input), ...(plan.column ? [[...partition, plan.column.index]] : [])];
}

export const keysOf: (plan: Plan) => readonly Key[] = memoized((plan) => {
  switch (plan.kind) {
    case 'scan':
      return plan.key ? [plan.key] : [];
    case 'values':
      return plan.rows.length <= 1 ? [[]] : [];
    case 'filter':
    case 'extend':
      return keysOf(plan.input);
    case 'expand':
      return keysOf(plan.input).map((key) => [...key, plan.ordinal.index]);
    case 'join':
      return joinKeys(plan);
    case 'group':
      return [plan.keys.filter((key) => !key.dependent).map((key) => key.column.index)];
    case 'combine':
      return plan.operation.endsWith(' all') ? [] : [[...idsOf(plan)]];
    case 'rank':
      return rankKeys(plan);
    case 'window':
      return [];
  }
});

export const hasAtMostOneRow = (plan: Plan): boolean => keysOf(plan).some((key) => key.length === 0);

export function hasExactlyOneRow(plan: Plan): boolean {
  if (plan.kind === 'extend') return hasExactlyOneRow(plan.input);
  return plan.kind === 'values' ? plan.rows.length === 1 : plan.kind === 'group' && plan.keys.length === 0;
}

/** The group keys that are copies of these input columns. */
function keysFrom<T>(plan: Group, known: ReadonlyMap<number, T>): Map<number, T> {
  return new Map(
    plan.keys.flatMap(({ column, expr }) => {
      const value = expr.kind === 'column' ? known.get(expr.index) : undefined;
      return value === undefined ? [] : [[column.index, value] as const];
    }),
  );
}

/** Columns that are known never to be NULL. */
export const notNullOf: (plan: Plan) => ReadonlySet<number> = memoized((plan) => {
  switch (plan.kind) {
    case 'scan':
      return new Set(plan.notNull);
    case 'values':
    case 'combine':
      return new Set();
    case 'join':
      if (plan.type === 'full') return new Set();
      return new Set([...notNullOf(plan.left), ...(plan.type === 'inner' ? notNullOf(plan.right) : [])]);
    case 'group':
      return new Set(keysFrom(plan, new Map([...notNullOf(plan.input)].map((id) => [id, true]))).keys());
    case 'expand':
      return new Set([...notNullOf(plan.input), plan.ordinal.index]);
    case 'rank':
      return new Set([...notNullOf(plan.input), ...(plan.column ? [plan.column.index] : [])]);
    case 'window':
      return new Set([...notNullOf(plan.input), plan.start.index, plan.end.index]);
    default:
      return notNullOf(plan.input);
  }
});

/** A column that names a window. Its window began `sinceStart` microseconds before its value and ends `untilEnd` after. */
export interface WindowBound {
  readonly table: string;
  readonly sinceStart: bigint;
  readonly untilEnd: bigint;
}

/**
 * Not empty if a node's rows arrive a whole window at a time and never change afterwards. An operator that keeps its
 * state by one of these columns can then drop it as soon as the window has passed through.
 */
export const windowBoundsOf: (plan: Plan) => ReadonlyMap<number, WindowBound> = memoized((plan) => {
  switch (plan.kind) {
    case 'window': {
      const { table } = plan.input;
      const size = plan.shape.kind === 'hop' ? plan.shape.size : 0n;
      const bounds = new Map([[plan.end.index, { table, sinceStart: size, untilEnd: 0n }]]);
      return size ? bounds.set(plan.start.index, { table, sinceStart: 0n, untilEnd: size }) : bounds;
    }
    case 'filter':
    case 'extend':
    case 'expand':
      return windowBoundsOf(plan.input);
    case 'group':
      return keysFrom(plan, windowBoundsOf(plan.input));
    case 'rank': {
      const bounds = windowBoundsOf(plan.input);
      return plan.partition.some((expr) => expr.kind === 'column' && bounds.has(expr.index)) ? bounds : new Map();
    }
    default:
      return new Map();
  }
});
