import type { FuncCall, Node, SubLink } from 'libpg-query';
import type { Expr } from './tree.ts';
import type { UserFunction } from './user-functions.ts';

/** How the planner resolves what is not scalar. Where a hook is missing, its construct is not allowed. */
export interface Scope {
  column(names: string[], location?: number): Expr;
  aggregate?(node: FuncCall): Expr;
  window?(node: FuncCall): Expr;
  subquery?(node: SubLink): Expr;
  parameter?(number: number, location?: number): Expr;
  readonly functions?: ReadonlyMap<string, UserFunction> | undefined;
}

export type BindNode = (node: Node | undefined) => Expr;
