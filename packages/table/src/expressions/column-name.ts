import type { Node, SubLink } from 'libpg-query';

const UNNAMED = '?column?';

const lastName = (parts: readonly Node[] | undefined): string | undefined =>
  parts?.flatMap((part) => ('String' in part ? [part.String.sval] : [])).at(-1);

function subqueryName({ subLinkType, subselect }: SubLink): string | undefined {
  if (subLinkType === 'EXISTS_SUBLINK') return 'exists';
  if (subLinkType === 'ARRAY_SUBLINK') return 'array';
  if (subLinkType !== 'EXPR_SUBLINK' || !subselect || !('SelectStmt' in subselect)) return undefined;
  let select = subselect.SelectStmt;
  while (select.larg) select = select.larg;
  const [target] = select.targetList ?? [];
  return target && 'ResTarget' in target ? (target.ResTarget.name ?? ownName(target.ResTarget.val)) : undefined;
}

/** A name that shows through any casts around it. */
function ownName(node: Node | undefined): string | undefined {
  if (!node) return undefined;
  if ('ColumnRef' in node) return lastName(node.ColumnRef.fields);
  if ('FuncCall' in node) return lastName(node.FuncCall.funcname);
  if ('A_Indirection' in node) return lastName(node.A_Indirection.indirection) ?? ownName(node.A_Indirection.arg);
  if ('TypeCast' in node) return ownName(node.TypeCast.arg);
  if ('CollateClause' in node) return ownName(node.CollateClause.arg);
  if ('CaseExpr' in node) return ownName(node.CaseExpr.defresult);
  if ('SubLink' in node) return subqueryName(node.SubLink);
  if ('CoalesceExpr' in node) return 'coalesce';
  if ('A_ArrayExpr' in node) return 'array';
  if ('MinMaxExpr' in node) return node.MinMaxExpr.op === 'IS_LEAST' ? 'least' : 'greatest';
  return 'A_Expr' in node && node.A_Expr.kind === 'AEXPR_NULLIF' ? 'nullif' : undefined;
}

function fallbackName(node: Node | undefined): string | undefined {
  if (!node) return undefined;
  if ('TypeCast' in node) return lastName(node.TypeCast.typeName?.names);
  if ('A_Indirection' in node) return fallbackName(node.A_Indirection.arg);
  if ('CollateClause' in node) return fallbackName(node.CollateClause.arg);
  return 'CaseExpr' in node ? 'case' : undefined;
}

/** The name that PostgreSQL gives a result column without an alias. */
export const columnName = (node: Node): string => ownName(node) ?? fallbackName(node) ?? UNNAMED;
