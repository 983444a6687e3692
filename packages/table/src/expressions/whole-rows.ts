import type { Node } from 'libpg-query';
import { jsonFormatter } from '../values/text-forms.ts';
import { types, type Value } from '../values/types.ts';
import { built } from './functions/json.ts';
import type { BindNode, Scope, WholeRow } from './scope.ts';
import { call, constant, type Expr } from './tree.ts';

/** There is no row type, but these functions would turn a row into JSON anyway, or only ask whether it is there. */
const TAKES_ROWS = /^(row_to_json|to_jsonb?|jsonb?_(agg|object_agg|build_object|build_array)|count)$/;

const ROW = 'row';

export const isWholeRow = (expr: Expr | undefined): boolean => expr?.kind === 'call' && expr.name === ROW;

/** Its arguments are the witness, then each field's name and value. */
function asJson({ fields, witness = constant(true, types.bool) }: WholeRow): Expr {
  const members = fields.map(({ name, expr }) => ({
    label: `${JSON.stringify(name)}:`,
    format: jsonFormatter(expr.type),
  }));
  const write = (found: Value, ...pairs: Value[]): Value =>
    found === null
      ? null
      : built(`{${members.map(({ label, format }, at) => label + format(pairs[at * 2 + 1] as Value)).join()}}`);
  const args = [witness, ...fields.flatMap(({ name, expr }) => [constant(name, types.text), expr])];
  return { ...call(ROW, args, types.json), routine: { prepare: () => write, takesNulls: true } };
}

/** Binds a call's arguments, of which `t` or `t.*` may stand for a whole row. */
export function bindArguments(name: string, nodes: readonly Node[], scope: Scope, bind: BindNode): Expr[] {
  return nodes.map((node) => {
    const row = TAKES_ROWS.test(name) && 'ColumnRef' in node ? scope.row?.(node.ColumnRef) : undefined;
    if (!row) return bind(node);
    return asJson(name === 'count' ? { ...row, fields: [] } : row);
  });
}
