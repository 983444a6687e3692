/** What a DDL statement does to tables, as far as its words tell. */
export interface Statement {
  readonly verb: 'truncate' | 'drop' | 'other';
  /** Each name in parts, such as `['shop', 'orders']`. None for a statement about anything but lasting tables. */
  readonly tables: readonly (readonly string[])[];
  /** It moves or removes rows in a way that no change can tell: a rename, a cascade, a partition's or database's end. */
  readonly hidesRows: boolean;
}

// MySQL runs what stands in /*!50100 ... */, so only the marks of such a comment are passed over.
const FILLER = /\s+|\/\*M?!\d*|\*\/|\/\*.*?(?:\*\/|$)|(?:--|#)[^\r\n]*/sy;
const TOKEN = /(?:`[^`]*`)+|(?:"[^"]*")+|(?:'[^']*')+|\[[^\]]*\]|[\w$\u0080-\uffff]+|./sy;
const WORD = /^[\w$\u0080-\uffff]/;
const MODIFIERS = 'or replace global local unlogged online offline ignore unique fulltext spatial'.split(' ');

class Tokens {
  /** The last token passed, in lower case. */
  passed = '';
  readonly #sql: string;
  readonly #fold: (name: string) => string;
  #position = 0;
  #current = '';

  constructor(sql: string, fold: (name: string) => string) {
    this.#sql = sql;
    this.#fold = fold;
    this.#next();
  }

  /** Passes the current token if it is one of these. */
  take(...words: string[]): boolean {
    const isThere = words.includes(this.#current.toLowerCase());
    if (isThere) this.#next();
    return isThere;
  }

  /** Passes the next of these words, if one is to come. */
  skipPast(...words: string[]): boolean {
    while (this.#current !== '') if (this.#next() && words.includes(this.passed)) return true;
    return false;
  }

  /** One name, or several joined by these words. */
  names(...joiners: string[]): string[][] {
    const names: string[][] = [];
    do {
      this.take('only');
      const parts = [this.#identifier()];
      while (this.take('.')) parts.push(this.#identifier());
      if (!parts.includes('')) names.push(parts);
      this.take('*');
    } while (this.take(...joiners));
    return names;
  }

  #identifier(): string {
    const token = this.#next();
    const mark = token.charAt(0);
    return WORD.test(token) ? this.#fold(token) : token.slice(1, -1).replaceAll(mark + mark, mark);
  }

  #next(): string {
    const token = this.#current;
    this.passed = token.toLowerCase();
    while (this.#match(FILLER));
    this.#current = this.#match(TOKEN);
    return token;
  }

  #match(pattern: RegExp): string {
    pattern.lastIndex = this.#position;
    const text = pattern.exec(this.#sql)?.[0] ?? '';
    this.#position += text.length;
    return text;
  }
}

const other = (tables: string[][], hidesRows = false): Statement => ({ verb: 'other', tables, hidesRows });

function altersRows(tokens: Tokens): boolean {
  while (tokens.skipPast('drop', 'truncate', 'exchange', 'detach', 'attach', 'rename')) {
    if (tokens.passed === 'rename' ? !tokens.take('column', 'index', 'key', 'constraint') : tokens.take('partition')) {
      return true;
    }
  }
  return false;
}

/** `fold` gives the database's own spelling of a name that is not quoted. */
export function readStatement(sql: string, fold = (name: string): string => name): Statement {
  const tokens = new Tokens(sql, fold);
  if (!tokens.take('truncate', 'rename', 'create', 'alter', 'drop')) return other([]);
  const verb = tokens.passed;
  while (verb !== 'truncate' && tokens.take(...MODIFIERS));
  const isTable = tokens.take('table', 'tables');
  if (verb === 'truncate') return { verb, tables: tokens.names(','), hidesRows: tokens.skipPast('cascade') };
  if (!isTable && tokens.take('index')) return other(tokens.skipPast('on') ? tokens.names() : []);
  if (!isTable) return other([], verb === 'drop' && tokens.take('database', 'schema'));
  while (tokens.take('if', 'not', 'exists'));
  if (verb === 'drop') return { verb, tables: tokens.names(','), hidesRows: false };
  if (verb === 'rename') return other(tokens.names(',', 'to'), true);
  return other(tokens.names(), verb === 'alter' && altersRows(tokens));
}
