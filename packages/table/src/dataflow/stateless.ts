import { compile, type Expr } from '../expressions/index.ts';
import type { Row, Value } from '../values/index.ts';
import { conjunction, type Fail, type Layout, type Push, projection } from './operator.ts';

/** Passes on what `transform` makes of each row, if anything. */
function transforming(transform: (row: Row) => Row | undefined, next: Push, fail: Fail): Push {
  return (row, weight) => {
    let result: Row | undefined;
    try {
      result = transform(row);
    } catch (error) {
      fail(error, weight);
    }
    if (result) next(result, weight);
  };
}

export function filtering(predicates: readonly Expr[], layout: Layout, next: Push, fail: Fail): Push {
  const passes = conjunction(predicates, layout);
  return transforming((row) => (passes(row) ? row : undefined), next, fail);
}

export function projecting(exprs: readonly Expr[], layout: Layout, next: Push, fail: Fail): Push {
  return transforming(projection(exprs, layout), next, fail);
}

/** Gives the `kept` columns, an element and its position, for each element of an array. */
export function expanding(kept: readonly Expr[], array: Expr, layout: Layout, next: Push, fail: Fail): Push {
  const project = projection(kept, layout);
  const elementsOf = compile(array, layout);
  return (row, weight) => {
    let elements: Row = [];
    try {
      elements = (elementsOf(row) as Row | null) ?? [];
    } catch (error) {
      fail(error, weight);
    }
    const values = project(row);
    for (let at = 0; at < elements.length; at++) next([...values, elements[at] as Value, BigInt(at + 1)], weight);
  };
}
