import { TailraceError } from '@tailrace/core';

/** An expression fails on a row, as it would in PostgreSQL. A view recovers once that row is corrected or deleted. */
export class QueryError extends TailraceError {
  /** PostgreSQL's SQLSTATE, such as `22012` for a division by zero. */
  readonly code: string;

  constructor(place: string, { code, message }: { readonly code: string; readonly message: string }) {
    super('record', message, { place, remedy: 'Correct or delete the row, or guard the expression in the SQL.' });
    this.code = code;
  }
}
