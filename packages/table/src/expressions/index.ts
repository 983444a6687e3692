export { type Aggregate, resolveAggregate } from './aggregates/index.ts';
export { bind, bindCondition, bindOperator, isAggregateCall, locationOf, type Scope } from './bind.ts';
export { columnName } from './column-name.ts';
export { compile, type Evaluator, evaluateConstant } from './compile.ts';
export { isStrict, simplify } from './simplify.ts';
export * from './tree.ts';
export { cast, coerce, commonType, parameterValue, settle } from './typing.ts';
export type { UserFunction } from './user-functions.ts';
