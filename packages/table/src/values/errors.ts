/**
 * A failure that depends on the values in a row, with PostgreSQL's message and SQLSTATE. It is not an `Error`,
 * because a bad batch may throw once a row and a stack trace would cost far more than the expression.
 */
export class EvaluationError {
  readonly code: string;
  readonly message: string;

  constructor(code: string, message: string) {
    this.code = code;
    this.message = message;
  }
}

/** A fault in the SQL itself, with PostgreSQL's SQLSTATE. */
export class BindError extends Error {
  override readonly name = 'BindError';
  readonly code: string;
  /** The offset in the statement's UTF-8 bytes, as the parser reports it. */
  readonly location: number | undefined;

  constructor(code: string, message: string, location?: number) {
    super(message);
    this.code = code;
    this.location = location;
  }
}

export function fail(code: string, message: string): never {
  throw new EvaluationError(code, message);
}

/** A value as it appears in a message: quoted, and cut short if it is long. */
export function quoted(text: string): string {
  return `"${text.length > 200 ? `${text.slice(0, 200)}...` : text}"`;
}

export function invalidSyntax(typeName: string, text: string, code = '22P02'): never {
  return fail(code, `invalid input syntax for type ${typeName}: ${quoted(text)}`);
}

export function divisionByZero(): never {
  return fail('22012', 'division by zero');
}

export function unsupported(what: string, location?: number): never {
  throw new BindError('0A000', `${what} is not supported`, location);
}

/** The most characters that a function may build from short arguments. */
const MAX_TEXT_LENGTH = 2 ** 24;

export function checkTextLength(length: number, limit = MAX_TEXT_LENGTH): void {
  if (length > limit) fail('54000', `requested length too large: the limit is ${limit} characters`);
}
