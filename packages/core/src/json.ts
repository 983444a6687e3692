import type { Format } from './contracts/format.ts';
import { isChange } from './model/change.ts';
import { TailraceError } from './model/error.ts';
import { fromJsonText, messageText, toJsonText } from './model/json-text.ts';

interface Issue {
  readonly message: string;
  readonly path?: readonly (PropertyKey | { readonly key: PropertyKey })[] | undefined;
}

type Verdict<T> = { readonly value: T; readonly issues?: undefined } | { readonly issues: readonly Issue[] };

/** What `json()` needs of a Standard Schema, such as one of Zod, Valibot or ArkType. */
interface Validator<T> {
  readonly '~standard': {
    readonly validate: (value: unknown) => Verdict<T> | Promise<Verdict<T>>;
  };
}

const ISSUES_SHOWN = 5;

function describe({ message, path }: Issue): string {
  const place = path?.map((step) => String(typeof step === 'object' ? step.key : step)).join('.');
  return place ? `${place}: ${message}` : message;
}

function accepted<T>(verdict: Verdict<T>): T[] {
  if (!verdict.issues) return [verdict.value];
  const faults = verdict.issues.slice(0, ISSUES_SHOWN).map(describe);
  if (verdict.issues.length > ISSUES_SHOWN) faults.push(`${verdict.issues.length - ISSUES_SHOWN} more`);
  throw new TailraceError('record', `it does not fit the schema given to json() (${faults.join('; ')})`);
}

/**
 * One JSON value a message, with exact numbers. A change is written without its `schema`.
 * With a Standard Schema, each message that is read must pass it, and the record is its output.
 */
export function json<T = unknown>(schema?: Validator<T>): Format<T> {
  if (schema !== undefined && typeof schema?.['~standard']?.validate !== 'function') {
    throw new TailraceError('config', 'its argument is not a Standard Schema', {
      place: 'json()',
      remedy: 'Pass a schema of a library such as Zod, Valibot or ArkType, or nothing.',
    });
  }
  return {
    encode: (record) => Buffer.from(toJsonText(isChange(record) ? { ...record, schema: undefined } : record)),
    decode(bytes) {
      const value = fromJsonText(messageText(bytes));
      if (!schema) return [value as T];
      const verdict = schema['~standard'].validate(value);
      return verdict instanceof Promise ? verdict.then(accepted) : accepted(verdict);
    },
  };
}
