import { type ErrorKind, TailraceError } from '@tailrace/core';

export interface Problem {
  readonly problem: string;
  readonly remedy: string;
  /** Default: `config`. */
  readonly kind?: ErrorKind;
}

/** Reports every problem in one error, so that one round of fixes is enough. */
export function refuseAll(problems: readonly Problem[], otherwise: ErrorKind = 'config'): void {
  const [first] = problems;
  if (!first) return;
  const kind = (problems.every((other) => other.kind === first.kind) && first.kind) || otherwise;
  if (problems.length === 1) throw new TailraceError(kind, first.problem, { remedy: first.remedy });
  const list = problems.map(({ problem, remedy }, i) => `\n  ${i + 1}. ${problem}. ${remedy}`);
  throw new TailraceError(
    kind,
    `${problems.length} problems keep the database's changes from being read:${list.join('')}`,
  );
}
