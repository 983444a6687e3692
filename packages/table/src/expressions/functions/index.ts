import { byName } from '../catalog.ts';
import { arithmetic } from './arithmetic.ts';
import { arrayFunctions } from './arrays.ts';
import { binaryFunctions } from './binary.ts';
import { dateArithmetic } from './date-arithmetic.ts';
import { dateFields } from './date-fields.ts';
import { formatting } from './formatting.ts';
import { jsonFunctions } from './json.ts';
import { jsonbFunctions } from './jsonb.ts';
import { mathFunctions } from './math.ts';
import { patternFunctions } from './patterns.ts';
import { stringFunctions } from './strings.ts';

/** Every built-in function and operator but the comparisons, with its overloads. */
export const builtIns = byName(
  [
    arithmetic,
    arrayFunctions,
    binaryFunctions,
    dateArithmetic,
    dateFields,
    formatting,
    jsonFunctions,
    jsonbFunctions,
    mathFunctions,
    patternFunctions,
    stringFunctions,
  ].flat(2),
);
