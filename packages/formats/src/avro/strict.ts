import avsc, { type Type } from 'avsc';
import { isMembers } from '../values/carriers.ts';

// Types that refuse the values which avsc would write as something else.

type Hook = (value: unknown, type: Type) => void;

interface Internals extends Type {
  _check(value: unknown, flags: unknown, hook?: Hook, path?: unknown): boolean;
  _write(tap: unknown, value: unknown): void;
}

type TypeClass = new (schema?: unknown, options?: unknown) => Internals;

export interface StrictType extends Type {
  /** What is wrong with a value that avsc would accept. */
  problemWith(value: unknown): string | undefined;
}

function strict(
  base: unknown,
  problemWith: StrictType['problemWith'],
): new (
  schema?: unknown,
  options?: unknown,
) => StrictType {
  return class extends (base as TypeClass) {
    problemWith(value: unknown): string | undefined {
      return problemWith(value);
    }

    override _check(value: unknown, flags: unknown, hook?: Hook, path?: unknown): boolean {
      if (!problemWith(value)) return super._check(value, flags, hook, path);
      hook?.(value, this);
      return false;
    }

    override _write(tap: unknown, value: unknown): void {
      const problem = problemWith(value);
      if (problem) throw new Error(problem);
      super._write(tap, value);
    }
  };
}

const hasHalfCharacter = (text: unknown): boolean => typeof text === 'string' && /\p{Surrogate}/u.test(text);

export const STRING = new (strict(avsc.types.StringType, (value) =>
  hasHalfCharacter(value) ? 'it holds half of a surrogate pair, which UTF-8 cannot' : undefined,
))();

export const FLOAT = new (strict(avsc.types.FloatType, (value) =>
  Number.isFinite(value) && !Number.isFinite(Math.fround(value as number))
    ? 'it does not fit a 32-bit float'
    : undefined,
))();

export const StrictMap = strict(avsc.types.MapType, (value) => {
  if (typeof value !== 'object' || value === null) return undefined;
  if (!isMembers(value) && Object.getPrototypeOf(value) !== null) return 'it is not a plain object, as a map must be';
  const isUnfit = (key: string): boolean => key === '__proto__' || hasHalfCharacter(key);
  return Object.keys(value).some(isUnfit) ? 'a key of it is __proto__, or holds half of a surrogate pair' : undefined;
});
