import type { RE2JS } from 're2js';
import { checkTextLength, fail } from '../../values/errors.ts';
import { characterCount, lowerCase } from '../../values/text.ts';
import type { Value } from '../../values/types.ts';
import { compiledArgument, type Definition, define, definePrepared } from '../catalog.ts';
import { compileRegex, MAX_PATTERN_LENGTH } from './regex.ts';

type Matcher = (text: string) => boolean;

const escapeForRegExp = (character: string): string => character.replace(/[\\^$.*+?()[\]{}|/]/, '\\$&');

/** Finds each run between two `%` at its first place. No choice is ever undone, so no pattern is slow. */
function compileLike(pattern: string): Matcher {
  if (pattern.length > MAX_PATTERN_LENGTH)
    fail('54000', `LIKE pattern is longer than ${MAX_PATTERN_LENGTH} characters`);
  const sources = [''];
  for (const [token] of pattern.matchAll(/\\.|./gsu)) {
    if (token === '\\') fail('22025', 'LIKE pattern must not end with escape character');
    if (token === '%') sources.push('');
    else sources[sources.length - 1] += token === '_' ? '.' : escapeForRegExp(token.replace(/^\\/, ''));
  }
  const runs = sources.flatMap((source, i) => {
    if (!source && sources.length > 1) return [];
    return new RegExp(i === sources.length - 1 ? `${source}$` : source, i === 0 ? 'suy' : 'sug');
  });
  return (text) => {
    let at = 0;
    for (const run of runs) {
      run.lastIndex = at;
      if (!run.test(text)) return false;
      at = run.lastIndex;
    }
    return true;
  };
}

function compileCaseInsensitiveLike(pattern: string): Matcher {
  const matches = compileLike(lowerCase(pattern));
  return (text) => matches(lowerCase(text));
}

function regexMatcher(flags: string): (pattern: string) => Matcher {
  return (pattern) => {
    const regex = compileRegex(pattern, flags, 'test');
    return (text) => regex.test(text);
  };
}

function matchOperators(operator: string, compile: (pattern: string) => Matcher): Definition[][] {
  return ['text', 'bpchar'].flatMap((subject) =>
    [true, false].map((wanted) =>
      definePrepared(`${wanted ? '' : '!'}${operator}(${subject}, text): bool`, ([, arg]) => {
        const matcher = compiledArgument(arg, compile);
        return (text: string, pattern: string) => matcher(pattern)(text) === wanted;
      }),
    ),
  );
}

/** Splits a pattern into characters, each with whether the escape character came before it. */
function* escapedCharacters(pattern: string, mark: string): Iterable<[character: string, isEscaped: boolean]> {
  if (characterCount(mark) > 1) fail('22025', 'invalid escape string');
  let isEscaped = false;
  for (const character of pattern) {
    if (isEscaped || character !== mark) yield [character, isEscaped];
    isEscaped = !isEscaped && character === mark;
  }
  if (isEscaped) yield ['', true];
}

function likeEscape(pattern: string, mark: string): string {
  return Array.from(escapedCharacters(pattern, mark), ([character, isEscaped]) =>
    isEscaped || character === '\\' ? `\\${character}` : character,
  ).join('');
}

const SIMILAR: Record<string, string> = {
  '%': '.*',
  _: '.',
  '(': '(?:',
  '\\': '\\\\',
  '.': '\\.',
  '^': '\\^',
  $: '\\$',
};

function similarToRegex(pattern: string, mark = '\\'): string {
  let regex = '';
  let inBrackets = false;
  for (const [character, isEscaped] of escapedCharacters(pattern, mark)) {
    if (isEscaped) regex += character && `\\${character}`;
    else {
      regex += inBrackets && character !== '\\' ? character : (SIMILAR[character] ?? character);
      inBrackets = inBrackets ? character !== ']' : character === '[';
    }
  }
  return `^(?:${regex})$`;
}

/** Defines a function of (text, pattern, ...others), with and without a last argument for flags. */
function regexFunction(
  name: string,
  others: string,
  result: string,
  run: (regex: RE2JS, text: string, flags: string, other: string) => Value,
): Definition[][] {
  const flagsAt = others ? 3 : 2;
  return ['', ', text'].map((flagsParameter) =>
    definePrepared(`${name}(text, text${others}${flagsParameter}): ${result}`, (args) => {
      const withFlags = compiledArgument(args[flagsAt], (flags) => {
        if (flags.includes('g') && name !== 'regexp_replace')
          fail('22023', `${name}() does not support the "global" option`);
        return compiledArgument(args[1], (pattern) =>
          compileRegex(pattern, flags, result === 'bool' ? 'test' : 'extract'),
        );
      });
      if (!flagsParameter) withFlags('');
      return (...values: string[]) => {
        const [text = '', pattern = '', other = ''] = values;
        const flags = values[flagsAt] ?? '';
        return run(withFlags(flags)(pattern), text, flags, other);
      };
    }),
  );
}

type Found = ReturnType<RE2JS['matcher']>;

/** The matcher at each match in turn. After an empty match, the search moves on by one character. */
function* matchesOf(regex: RE2JS, text: string): Iterable<Found> {
  const matcher = regex.matcher(text);
  while (matcher.find()) yield matcher;
}

/** The groups of the first match, or the whole match if the pattern has none. */
function firstMatch(regex: RE2JS, text: string): (string | null)[] | null {
  const [found] = matchesOf(regex, text);
  if (!found) return null;
  const count = regex.groupCount();
  return count === 0 ? [found.group(0)] : Array.from({ length: count }, (_, i) => found.group(i + 1));
}

function replace(regex: RE2JS, text: string, flags: string, replacement: string): string {
  const pieces = replacement.split(/(\\[1-9&\\])/);
  let result = '';
  let copied = 0;
  for (const found of matchesOf(regex, text)) {
    result += text.slice(copied, found.start());
    for (const [i, piece] of pieces.entries()) {
      const group = piece === '\\&' ? 0 : Number(piece[1]);
      if (i % 2 === 0 || piece === '\\\\') result += i % 2 ? '\\' : piece;
      else if (group <= regex.groupCount()) result += found.group(group) ?? '';
      checkTextLength(result.length);
    }
    copied = found.end();
    if (!flags.includes('g')) break;
  }
  return result + text.slice(copied);
}

function split(regex: RE2JS, text: string): string[] {
  const parts: string[] = [];
  let copied = 0;
  for (const found of matchesOf(regex, text)) {
    if (found.start() === text.length || found.end() === copied) continue;
    parts.push(text.slice(copied, found.start()));
    copied = found.end();
  }
  return [...parts, text.slice(copied)];
}

export const patternFunctions: Definition[][] = [
  ...matchOperators('~~', compileLike),
  ...matchOperators('~~*', compileCaseInsensitiveLike),
  ...matchOperators('~', regexMatcher('')),
  ...matchOperators('~*', regexMatcher('i')),
  define('like_escape(text, text): text', likeEscape),
  define('similar_to_escape(text): text', similarToRegex),
  define('similar_to_escape(text, text): text', similarToRegex),
  ...regexFunction('regexp_like', '', 'bool', (regex, text) => regex.test(text)),
  ...regexFunction('regexp_match', '', 'text[]', firstMatch),
  ...regexFunction('regexp_split_to_array', '', 'text[]', split),
  ...regexFunction('regexp_replace', ', text', 'text', replace),
  ...regexFunction('regexp_count', '', 'int4', (regex, text) => [...matchesOf(regex, text)].length).slice(0, 1),
  ...regexFunction('regexp_substr', '', 'text', (regex, text) => {
    const [found] = matchesOf(regex, text);
    return found?.group(0) ?? null;
  }).slice(0, 1),
  ...regexFunction('substring', '', 'text', (regex, text) => firstMatch(regex, text)?.[0] ?? null).slice(0, 1),
];
