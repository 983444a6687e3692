import { TailraceError } from '@tailrace/core';
import { hasSqlDetails, type Node, parseSync } from 'libpg-query';
import { locationOf as locationOfNode } from '../expressions/index.ts';
import { BindError, EvaluationError } from '../values/index.ts';

export { loadModule as loadParser } from 'libpg-query';

const MAX_SQL_LENGTH = 1_000_000;
const EXCERPT_LENGTH = 40;
const BYTE_ORDER_MARK = /^\uFEFF/;

/** The names in a list such as `public.users`; a star comes as `*`. */
export function namesOf(nodes: readonly Node[] | undefined): string[] {
  return (nodes ?? []).map((node) => ('String' in node ? (node.String.sval ?? '') : '*'));
}

/** Where a node begins, if the parser noted it. */
export function locationOf(node: Node | undefined): number | undefined {
  return node && locationOfNode(node);
}

export function parseStatements(text: string): Node[] {
  if (text.length > MAX_SQL_LENGTH) throw new BindError('54000', `the SQL is longer than ${MAX_SQL_LENGTH} characters`);
  if (text.includes('\0')) throw new BindError('42601', 'the SQL holds a NUL character');
  // An editor's byte order mark becomes spaces of the same length in UTF-8, which keeps the parser's offsets right.
  const source = text.replace(BYTE_ORDER_MARK, '   ');
  if (source.trim() === '') return [];
  try {
    return (parseSync(source).stmts ?? []).flatMap(({ stmt }) => (stmt ? [stmt] : []));
  } catch (error) {
    if (!hasSqlDetails(error)) throw error;
    const before = [...source].slice(0, error.sqlDetails?.cursorPosition ?? 0).join('');
    throw new BindError('42601', error.message, Buffer.byteLength(before));
  }
}

function describePosition(text: string, location: number): string {
  const before = Buffer.from(text).subarray(0, location).toString();
  const lines = before.replace(BYTE_ORDER_MARK, '').split(/\r\n|\r|\n/);
  const [excerpt] = text.slice(before.length, before.length + EXCERPT_LENGTH).split(/[\r\n]/);
  return ` at line ${lines.length}, column ${[...(lines.at(-1) ?? '')].length + 1}${excerpt ? `: ${excerpt}` : ''}`;
}

/** Runs work on a piece of SQL, and reports its faults with their position in the text. */
export function withPositions<R>(place: string, text: string, work: () => R): R {
  try {
    return work();
  } catch (error) {
    if (error instanceof RangeError && /call stack/.test(error.message)) {
      throw new TailraceError('config', 'the SQL is nested too deeply', { place, remedy: 'Simplify it.' });
    }
    if (!(error instanceof BindError || error instanceof EvaluationError)) throw error;
    const location = error instanceof BindError ? error.location : undefined;
    const position = location === undefined || location < 0 ? '' : describePosition(text, location);
    throw new TailraceError('config', error.message + position, { place, remedy: 'Correct the SQL.', cause: error });
  }
}
