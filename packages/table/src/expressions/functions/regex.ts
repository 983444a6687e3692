import { RE2JS } from 're2js';
import { fail } from '../../values/errors.ts';

// Patterns run on RE2, which takes linear time. What PostgreSQL's dialect has and RE2 cannot match alike is refused.

export const MAX_PATTERN_LENGTH = 2000;
const MAX_REPEAT = 255;
const MAX_PROGRAM_SIZE = 10_000;

const LETTER = String.raw`\pL`;
const SPACE = String.raw`\t-\r \x{1680}\x{2000}-\x{2006}\x{2008}-\x{200a}\x{2028}\x{2029}\x{205f}\x{3000}`;
const CLASSES = new Map(
  Object.entries({
    alpha: LETTER,
    alnum: `${LETTER}0-9`,
    word: `${LETTER}0-9_`,
    digit: '0-9',
    xdigit: '0-9a-fA-F',
    upper: String.raw`\p{Lu}`,
    lower: String.raw`\p{Ll}`,
    space: SPACE,
    blank: String.raw` \t`,
    punct: String.raw`\pP\pS`,
  }),
);
const CLASS_ESCAPES: Record<string, string | undefined> = { d: 'digit', s: 'space', w: 'word' };
const CONTROL_ESCAPES: Record<string, number | undefined> = {
  a: 7,
  b: 8,
  B: 92,
  e: 27,
  f: 12,
  n: 10,
  r: 13,
  t: 9,
  v: 11,
};

const ESCAPE = String.raw`\\(?:x[\da-fA-F]+|u[\da-fA-F]{4}|.?)`;
const TOKEN = new RegExp(
  String.raw`${ESCAPE}|\[\^?\]?(?:\[:\w+:\]|\\.|[^\]\\])*\]?|\(\?(?:<?[=!]|.?)|(?:[*+?]|\{\d[\d,]*\}?)\??|.`,
  'gsu',
);
const BRACKET_TOKEN = new RegExp(String.raw`${ESCAPE}|\[:\w+:\]|\[[.=]|.`, 'gsu');

const invalid = (problem: string): never => fail('2201B', `invalid regular expression: ${problem}`);
const refuse = (what: string): never => fail('0A000', `${what} in a regular expression is not supported`);
const literal = (code: number): string => `\\x{${code.toString(16)}}`;
const literalOf = (character: string): string => literal(character.codePointAt(0) ?? 0);

function characterEscape(token: string): string {
  const name = token.slice(1);
  if (/^[xu][\da-f]/i.test(name)) return literal(Number.parseInt(name.slice(1), 16));
  const control = CONTROL_ESCAPES[name];
  if (control) return literal(control);
  if (/^[\dmMyYcU]$/.test(name)) refuse(token);
  return /^[a-z]?$/i.test(name) ? invalid('invalid escape \\ sequence') : literalOf(name);
}

function classNamed(name: string): string {
  if (/^(ascii|cntrl|graph|print)$/.test(name)) refuse(`[:${name}:]`);
  return CLASSES.get(name) ?? invalid('invalid character class');
}

function bracket(token: string, excludesNewline: boolean): string {
  const [, caret, body] = /^\[(\^?)(.+)\]$/s.exec(token) ?? invalid('brackets [] not balanced');
  const items = (body?.match(BRACKET_TOKEN) ?? []).map((item) => {
    if (item.startsWith('[:')) return classNamed(item.slice(2, -2));
    if (/^(\[[.=]|\\[DSW])$/.test(item)) refuse(`${item} within brackets`);
    if (!item.startsWith('\\')) return item === '-' ? item : literalOf(item);
    const named = CLASS_ESCAPES[item.slice(1)];
    return named ? classNamed(named) : characterEscape(item);
  });
  return `[${caret}${caret && excludesNewline ? '\\n' : ''}${items.join('')}]`;
}

function translateToken(token: string, isMultiline: boolean): string {
  if (token === '\\A' || token === '\\Z') return token === '\\A' ? token : '\\z';
  if (token.startsWith('\\')) {
    const named = CLASS_ESCAPES[token.slice(1).toLowerCase()];
    return named ? `[${/[A-Z]/.test(token) ? '^' : ''}${classNamed(named)}]` : characterEscape(token);
  }
  if (token.startsWith('[')) return bracket(token, isMultiline);
  if (token.startsWith('(?') && token !== '(?:') refuse(token);
  if (/^\{\d/.test(token)) {
    if (!/^\{\d+(,\d*)?\}/.test(token)) invalid('braces {} not balanced');
    if (token.match(/\d+/g)?.some((count) => Number(count) > MAX_REPEAT)) invalid('invalid repetition count(s)');
    return token;
  }
  return /^[*+?().|^$]/.test(token) ? token : literalOf(token);
}

/**
 * PostgreSQL takes the longest match, or the shortest if the first quantifier is lazy. With lazy quantifiers only and
 * no alternation, RE2's usual rule finds the same one. `use` says whether it matters which match is found.
 */
export function compileRegex(source: string, options: string, use: 'test' | 'extract'): RE2JS {
  if (source.length > MAX_PATTERN_LENGTH) invalid(`longer than ${MAX_PATTERN_LENGTH} characters`);
  const [prefix = '', embedded = ''] = /^\(\?([a-z]+)\)/.exec(source) ?? [];
  const flags = options + embedded;
  const isOn = (on: string, off: string): boolean =>
    [...on].some((flag) => flags.lastIndexOf(flag) > flags.lastIndexOf(off));
  const [stray] = /[^icnmsg]/u.exec(flags) ?? [];
  if (stray && 'bepqtwx'.includes(stray)) refuse(`the flag ${stray}`);
  if (stray) fail('22023', `invalid regular expression option: "${stray}"`);
  const isMultiline = isOn('nm', 's');

  const tokens: string[] = source.slice(prefix.length).match(TOKEN) ?? [];
  const quantifiers = tokens.filter((token) => /^([*+?]|\{\d)/.test(token));
  const lazy = quantifiers.filter((token) => /.\?$/.test(token));
  if (use === 'extract' && lazy.length > 0 && (lazy.length < quantifiers.length || tokens.includes('|'))) {
    refuse('a lazy quantifier beside a greedy one or |');
  }
  const translated = tokens.map((token) => translateToken(token, isMultiline)).join('');
  const mode =
    (isMultiline ? RE2JS.MULTILINE : RE2JS.DOTALL) |
    (isOn('i', 'c') ? RE2JS.CASE_INSENSITIVE : 0) |
    (use === 'extract' && lazy.length === 0 ? RE2JS.LONGEST_MATCH : 0);
  let regex: RE2JS;
  try {
    regex = RE2JS.compile(translated, mode);
  } catch (error) {
    return invalid(/: ([^:]+)/.exec(String((error as Error).message))?.[1] ?? 'syntax error');
  }
  return regex.programSize() > MAX_PROGRAM_SIZE ? invalid('regular expression is too complex') : regex;
}
