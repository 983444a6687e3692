import type { Random } from '@tailrace/testing';
import { TABLES } from './random-history.ts';

type Type = 'int' | 'text' | 'numeric';
type Scope = readonly { readonly sql: string; readonly type: Type }[];

const TYPES: readonly Type[] = ['int', 'int', 'int', 'text', 'numeric'];
const COLUMNS = { id: 'int', x: 'int', y: 'int', s: 'text', n: 'numeric' } as const;
const OPERATORS = ['=', '=', '<>', '<', '<=', '>', '>='];

/** Queries with exactly one right answer: every LIMIT and `row_number` sorts by all that it shows. */
export class RandomQueries {
  readonly #random: Random;
  #aliases = 0;

  constructor(random: Random) {
    this.#random = random;
  }

  next(): string {
    const types = this.#some(1, 3, () => this.#random.pick(TYPES));
    if (!this.#random.chance(0.1)) return this.#query(types, 2, []);
    const shown = types.map((_, at) => `l.c${at}`);
    return `with w as (${this.#query(types, 1, [])}) select ${shown}, r.c0 as other from w l left join w r on l.c0 > r.c0`;
  }

  #some<T>(min: number, max: number, make: (at: number) => T): T[] {
    return Array.from({ length: this.#random.int(min, max) }, (_, at) => make(at));
  }

  #one<T>(...choices: (false | (() => T))[]): T {
    return this.#random.pick(choices.filter((choice) => choice !== false))();
  }

  #literal(type: Type): string {
    if (type === 'text') return `'${this.#random.pick(['p', 'q', ''])}'::text`;
    return type === 'int' ? String(this.#random.int(0, 3)) : `${this.#random.int(0, 3)}.50`;
  }

  #column(type: Type, scope: Scope): string {
    const candidates = scope.filter((column) => column.type === type);
    return candidates.length > 0 ? this.#random.pick(candidates).sql : `(${this.#literal(type)})::${type}`;
  }

  #value(type: Type, depth: number, scope: Scope): string {
    const column = () => this.#column(type, scope);
    if (this.#random.chance(0.65)) return column();
    return this.#one(
      () => `coalesce(${column()}, ${this.#literal(type)})`,
      () => `(${column()} ${type === 'text' ? '||' : this.#random.pick(['+', '-'])} ${column()})`,
      () => `case when ${this.#condition(depth - 1, scope, [])} then ${column()} else ${column()} end`,
      depth > 0 && (() => this.#scalarSubquery(type, depth - 1, scope)),
    );
  }

  #scalarSubquery(type: Type, depth: number, outer: Scope): string {
    const { sql, scope } = this.#fromWhere(depth, outer);
    return this.#one(
      () => `(select ${this.#aggregate(type, scope)} ${sql})`,
      () => `(select ${this.#aggregate(type, scope)} ${sql} having count(*) > 1)`,
      () => `(select ${this.#column(type, [...scope, ...outer])} ${sql} order by 1 ${this.#direction()} limit 1)`,
    );
  }

  #direction(): string {
    return this.#random.pick(['', 'desc', 'nulls first', 'desc nulls last']);
  }

  #comparison(left: Scope, right: Scope, operator = this.#random.pick(OPERATORS)): string {
    const type = this.#random.pick(TYPES);
    return `${this.#column(type, left)} ${operator} ${this.#column(type, right)}`;
  }

  #condition(depth: number, scope: Scope, outer: Scope): string {
    const type = this.#random.pick(TYPES);
    const all = [...scope, ...outer];
    const not = this.#random.pick(['', 'not ']);
    const operator = this.#random.pick(OPERATORS);
    const subquery = (...types: Type[]) => this.#query(types, depth - 1, this.#random.chance(0.5) ? all : []);
    const nested = () => this.#condition(depth - 1, scope, outer);
    return this.#one(
      () => `${this.#column(type, scope)} ${operator} ${this.#literal(type)}`,
      () => `${this.#column(type, scope)} is ${not}null`,
      () => this.#comparison(scope, all),
      () => this.#comparison(scope, all, `is ${not}distinct from`),
      depth >= 0 && (() => `(${nested()} or ${nested()})`),
      depth >= 0 && (() => `not (${nested()})`),
      depth > 0 && (() => `${not}exists (select ${this.#fromWhere(depth - 1, all).sql})`),
      depth > 0 && (() => `${not}exists (${subquery(type)})`),
      depth > 0 && (() => `${this.#column(type, scope)} ${not}in (${subquery(type)})`),
      depth > 0 &&
        (() => `(${this.#column(type, scope)}, ${this.#column('int', scope)}) ${not}in (${subquery(type, 'int')})`),
      depth > 0 &&
        (() => `${this.#column(type, scope)} ${operator} ${this.#random.pick(['any', 'all'])} (${subquery(type)})`),
      depth > 0 &&
        (() => `${this.#column(type, scope)} ${operator} ${this.#scalarSubquery(type, depth - 1, not ? all : [])}`),
    );
  }

  #aggregate(type: Type, scope: Scope): string {
    const column = this.#column(type, scope);
    const distinct = this.#random.pick(['', '', 'distinct ']);
    const filter = this.#random.chance(0.25) ? ` filter (where ${this.#condition(-1, scope, [])})` : '';
    return this.#one(
      () => `${this.#random.pick(['min', 'max'])}(${column})${filter}`,
      type !== 'text' && (() => `(sum(${distinct}${column})${filter})::${type}`),
      type === 'numeric' && (() => `round(avg(${distinct}${column})${filter}, 2)`),
      type === 'int' && (() => `(count(*)${filter})::int`),
      type === 'int' && (() => `(count(${distinct}${this.#random.pick(scope).sql})${filter})::int`),
      type === 'int' && (() => `(bool_or(${this.#condition(-1, scope, [])})${filter})::int`),
      type === 'text' &&
        (() => `md5(string_agg(${distinct}${column}, ',' order by ${column} ${this.#direction()})${filter})`),
      type === 'text' &&
        (() => ((int) => `(array_agg(${distinct}${int} order by ${int})${filter})::text`)(this.#column('int', scope))),
    );
  }

  #table(depth: number, outer: Scope): { sql: string; scope: Scope } {
    const alias = `t${this.#aliases++}`;
    if (depth <= 0 || this.#random.chance(0.7)) {
      const scope = Object.entries(COLUMNS).map(([name, type]) => ({ sql: `${alias}.${name}`, type }));
      return { sql: `${this.#random.pick(TABLES)} ${alias}`, scope };
    }
    const types: Type[] = ['int', ...this.#some(1, 2, () => this.#random.pick(TYPES))];
    const scope = types.map((type, at) => ({ sql: `${alias}.c${at}`, type }));
    return { sql: `lateral (${this.#query(types, depth - 1, outer)}) ${alias}`, scope };
  }

  #fromWhere(depth: number, outer: Scope): { sql: string; scope: Scope } {
    let { sql, scope } = this.#table(depth, outer);
    for (let joins = this.#random.pick(depth > 0 ? [0, 0, 1, 1, 2] : [0, 0, 0, 1]); joins > 0; joins--) {
      const type = this.#random.pick(['inner', 'inner', 'left', 'left', 'right', 'full']);
      const mayReadLeft = (type === 'inner' || type === 'left') && this.#random.chance(0.5);
      const other = this.#table(depth, mayReadLeft ? [...outer, ...scope] : outer);
      // PostgreSQL can only run a full join that has an equality.
      const first = `${this.#column('int', scope)} ${type === 'full' ? '=' : this.#random.pick(['=', '=', '=', '<', '>='])} ${this.#column('int', other.scope)}`;
      scope = [...scope, ...other.scope];
      const extra = this.#random.chance(0.4) ? ` and ${this.#condition(0, scope, type === 'full' ? [] : outer)}` : '';
      sql = `${sql} ${type} join ${other.sql} on ${first}${extra}`;
    }
    const terms = this.#some(0, this.#random.pick([1, 1, 2]), () => this.#condition(depth, scope, outer));
    if (outer.length > 0 && this.#random.chance(0.7))
      terms.push(this.#comparison(scope, outer, this.#random.pick(['=', '=', '=', '<'])));
    return { sql: `from ${sql}${terms.length > 0 ? ` where ${terms.join(' and ')}` : ''}`, scope };
  }

  #query(types: readonly Type[], depth: number, outer: Scope): string {
    const list = (make: (type: Type) => string) => types.map((type, at) => `${make(type)} as c${at}`).join(', ');
    const order = () => types.map((_, at) => `c${at} ${this.#direction()}`).join(', ');
    const inner = () => this.#query(types, depth - 1, outer);
    const plain = () => {
      const { sql, scope } = this.#fromWhere(depth, outer);
      const reachable = this.#random.chance(0.2) ? [...scope, ...outer] : scope;
      return `select ${this.#random.pick(['', '', 'distinct '])}${list((type) => this.#value(type, depth, reachable))} ${sql}`;
    };
    const grouped = () => {
      const { sql, scope } = this.#fromWhere(depth, outer);
      const keys = this.#some(0, 2, () => this.#random.pick(scope));
      const canShowKey = (type: Type) => keys.some((key) => key.type === type) && this.#random.chance(0.7);
      const shown = list((type) => (canShowKey(type) ? this.#value(type, depth, keys) : this.#aggregate(type, scope)));
      const having = this.#random.chance(0.3)
        ? ` having ${this.#aggregate('int', scope)} > ${this.#random.int(0, 1)}`
        : '';
      return `select ${shown} ${sql} group by ${keys.map((key) => key.sql).join(', ') || '()'}${having}`;
    };
    const ranked = () => {
      const name = this.#random.pick(['row_number', 'rank', 'dense_rank']);
      const by = name === 'row_number' ? order() : `c${types.length - 1} ${this.#direction()}`;
      const over = `${name}() over (${this.#random.chance(0.7) ? 'partition by c0 ' : ''}order by ${by})`;
      const shown = types.map((type, at) =>
        type === 'int' && this.#random.chance(0.3) ? `r::int as c${at}` : `c${at}`,
      );
      const bound = `r ${this.#random.pick(['<=', '<', '=', '>'])} ${this.#random.int(1, 3)}`;
      return `select ${shown} from (select *, ${over} as r from (${plain()}) q) q where ${bound}`;
    };
    const operation = this.#random.pick(['union', 'intersect', 'except']) + this.#random.pick(['', ' all']);
    return this.#one(
      plain,
      plain,
      plain,
      grouped,
      grouped,
      ranked,
      () =>
        `select * from (${this.#one(plain, grouped)}) q order by ${order()} limit ${this.#random.int(0, 4)} offset ${this.#random.pick([0, 0, 2])}`,
      () => `select * from (${plain()}) q order by c0 ${this.#direction()} fetch first 2 rows with ties`,
      () => `select distinct on (c0) * from (${plain()}) q order by ${order()}`,
      depth > 0 && (() => `(${inner()}) ${operation} (${inner()})`),
    );
  }
}
