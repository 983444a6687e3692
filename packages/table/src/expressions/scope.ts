import type { ColumnRef, FuncCall, Node, SubLink } from 'libpg-query';
import type { Expr } from './tree.ts';
import type { UserFunction } from './user-functions.ts';

export interface WholeRow {
  readonly fields: readonly { readonly name: string; readonly expr: Expr }[];
  /** NULL exactly where an outer join found no such row. */
  readonly witness: Expr | undefined;
}

/** How the planner resolves what is not scalar. Where a hook is missing, its construct is not allowed. */
export interface Scope {
  column(names: string[], location?: number): Expr;
  /** Undefined if the reference is not to a whole row. */
  row?(reference: ColumnRef): WholeRow | undefined;
  aggregate?(node: FuncCall): Expr;
  window?(node: FuncCall): Expr;
  /** `guard` is false for the rows whose CASE or COALESCE does not get as far as the subquery. */
  subquery?(node: SubLink, guard: Expr | undefined): Expr;
  parameter?(number: number, location?: number): Expr;
  readonly functions?: ReadonlyMap<string, UserFunction> | undefined;
}

export type BindNode = (node: Node | undefined) => Expr;
