import { fail } from './errors.ts';
import { parseNumeric } from './numeric.ts';
import { compareText, joinText } from './text.ts';

// A JSON value is its text. Operators slice that text, which keeps `json` as it was written and `jsonb` canonical,
// and never rounds a number.

export type JsonType = 'object' | 'array' | 'string' | 'number' | 'boolean' | 'null';
export type Member = readonly [key: string, value: string];

const MAX_JSON_DEPTH = 200;
/** PostgreSQL's own limit, since a source's documents pass through here too. */
const MAX_JSON_LENGTH = 2 ** 28;

const QUOTE = 34;
const BACKSLASH = 92;
const TYPES: Record<string, JsonType> = {
  '{': 'object',
  '[': 'array',
  '"': 'string',
  t: 'boolean',
  f: 'boolean',
  n: 'null',
};

const invalidJson = (): never => fail('22P02', 'invalid input syntax for type json');
const opens = (code: number): boolean => code === 123 || code === 91;
const closes = (code: number): boolean => code === 125 || code === 93;
/** White space, a comma or a colon. */
const separates = (code: number): boolean => code <= 32 || code === 44 || code === 58;

function skipSeparators(text: string, start: number): number {
  let at = start;
  while (separates(text.charCodeAt(at))) at++;
  return at;
}

function stringEnd(text: string, start: number): number {
  let at = start + 1;
  while (at < text.length && text.charCodeAt(at) !== QUOTE) at += text.charCodeAt(at) === BACKSLASH ? 2 : 1;
  return at + 1;
}

function valueEnd(text: string, start: number): number {
  let at = start;
  if (text.charCodeAt(at) === QUOTE) return stringEnd(text, at);
  if (!opens(text.charCodeAt(at))) {
    while (at < text.length && !separates(text.charCodeAt(at)) && !closes(text.charCodeAt(at))) at++;
    return at;
  }
  let depth = 0;
  do {
    const code = text.charCodeAt(at);
    at = code === QUOTE ? stringEnd(text, at) : at + 1;
    if (closes(code)) depth--;
    else if (opens(code) && ++depth > MAX_JSON_DEPTH) {
      fail('54001', `JSON is nested more than ${MAX_JSON_DEPTH} levels deep`);
    }
  } while (depth > 0 && at < text.length);
  return at;
}

export function jsonTypeOf(text: string): JsonType {
  return TYPES[text.charAt(skipSeparators(text, 0))] ?? 'number';
}

/** The text of each element of an array; for an object, keys and values in turn. */
export function jsonElements(text: string): string[] {
  const elements: string[] = [];
  let at = skipSeparators(text, skipSeparators(text, 0) + 1);
  while (at < text.length && !closes(text.charCodeAt(at))) {
    const end = valueEnd(text, at);
    elements.push(text.slice(at, end));
    at = skipSeparators(text, end);
  }
  return elements;
}

/** The characters of a JSON string. */
export function jsonString(text: string): string {
  if (!text.includes('\\')) return text.trim().slice(1, -1);
  const characters: string = JSON.parse(text);
  return /\p{Surrogate}/u.test(characters) ? invalidJson() : characters;
}

export function jsonMembers(text: string): Member[] {
  const parts = jsonElements(text);
  const members: Member[] = [];
  for (let i = 0; i < parts.length; i += 2) members.push([jsonString(parts[i] as string), parts[i + 1] as string]);
  return members;
}

export const jsonbArray = (elements: readonly string[]): string => `[${joinText(elements, ', ', MAX_JSON_LENGTH)}]`;

/** Keeps the last of duplicate keys, and puts shorter keys first, as PostgreSQL does. */
export function jsonbObject(members: Iterable<Member>): string {
  const sorted = [...new Map(members)].sort(
    ([a], [b]) => Buffer.byteLength(a) - Buffer.byteLength(b) || compareText(a, b),
  );
  const pairs = sorted.map(([key, value]) => `${JSON.stringify(key)}: ${value}`);
  return `{${joinText(pairs, ', ', MAX_JSON_LENGTH)}}`;
}

/** The canonical `jsonb` for valid JSON text. */
export function toJsonb(text: string): string {
  switch (jsonTypeOf(text)) {
    case 'object':
      return jsonbObject(jsonMembers(text).map(([key, value]) => [key, toJsonb(value)]));
    case 'array':
      return jsonbArray(jsonElements(text).map(toJsonb));
    case 'string':
      return text.includes('\\') ? JSON.stringify(jsonString(text)) : text.trim();
    case 'number':
      return parseNumeric(text);
    default:
      return text.trim();
  }
}

export function checkJson(text: string): string {
  valueEnd(text, skipSeparators(text, 0));
  try {
    JSON.parse(text);
  } catch {
    invalidJson();
  }
  return text;
}
