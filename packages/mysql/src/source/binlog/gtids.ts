import { Bytes } from './bytes.ts';
import { ANONYMOUS_GTID, type BinlogEvent, MARIADB_GTID, TAGGED_GTID } from './events.ts';

/** The transactions that have been read. `toString` gives the server's own form. */
export interface Gtids {
  add(gtid: string): void;
  /** Whether it has all of another set or position. */
  includes(text: string): boolean;
  toString(): string;
}

export const gtidsOf = (text: string, isMariadb: boolean): Gtids => new (isMariadb ? DomainGtids : GtidSet)(text);

type Interval = [first: number, last: number];

const int64 = (value: number | bigint): Buffer => {
  const buffer = Buffer.alloc(8);
  buffer.writeBigUInt64LE(BigInt(value));
  return buffer;
};

/** MySQL's set: ranges of numbers for each origin, which is a UUID and perhaps a tag. */
export class GtidSet implements Gtids {
  readonly #origins = new Map<string, Interval[]>();

  constructor(text: string) {
    this.add(text);
  }

  add(text: string): void {
    for (const [origin, first, last] of rangesIn(text)) {
      const intervals = this.#origins.get(origin) ?? [];
      const latest = intervals.at(-1);
      if (latest?.[1] === first - 1) latest[1] = last;
      else this.#origins.set(origin, merged([...intervals, [first, last]]));
    }
  }

  includes(text: string): boolean {
    return rangesIn(text).every(([origin, first, last]) =>
      this.#origins.get(origin)?.some(([low, high]) => low <= first && last <= high),
    );
  }

  toString(): string {
    let text = '';
    for (const [origin, intervals] of this.#origins) {
      text += text ? `,${origin}` : origin;
      for (const [first, last] of intervals) text += `:${first}-${last}`;
    }
    return text;
  }

  /** For COM_BINLOG_DUMP_GTID. Only servers that have tags know the form with tags. */
  encode(): Buffer {
    const origins = [...this.#origins].sort(([a], [b]) => (a < b ? -1 : 1));
    const hasTags = origins.some(([origin]) => origin.includes(':'));
    const count = BigInt(origins.length);
    return Buffer.concat([
      int64(hasTags ? (1n << 56n) | (count << 8n) | 1n : count),
      ...origins.flatMap(([origin, intervals]) => {
        const [uuid = '', tag = ''] = origin.split(':');
        return [
          Buffer.from(uuid.replaceAll('-', ''), 'hex'),
          ...(hasTags ? [Buffer.of(tag.length << 1), Buffer.from(tag)] : []),
          int64(intervals.length),
          ...intervals.flatMap(([first, last]) => [int64(first), int64(last + 1)]),
        ];
      }),
    ]);
  }
}

function rangesIn(text: string): [origin: string, ...Interval][] {
  const ranges: [string, ...Interval][] = [];
  for (const entry of text.split(',')) {
    const [uuid = '', ...parts] = entry.trim().split(':');
    let origin = uuid;
    for (const part of parts) {
      const [first = Number.NaN, last = first] = part.split('-').map(Number);
      if (/^\d/.test(part)) ranges.push([origin, first, last]);
      else origin = `${uuid}:${part}`;
    }
  }
  return ranges;
}

function merged(intervals: Interval[]): Interval[] {
  const result: Interval[] = [];
  for (const [first, last] of intervals.sort(([a], [b]) => a - b)) {
    const latest = result.at(-1);
    if (latest && first <= latest[1] + 1) latest[1] = Math.max(latest[1], last);
    else result.push([first, last]);
  }
  return result;
}

/** MariaDB's position: the last GTID of each replication domain. */
class DomainGtids implements Gtids {
  readonly #domains = new Map<number, string>();

  constructor(text: string) {
    for (const gtid of text.match(/[\d-]+/g) ?? []) this.add(gtid);
  }

  add(gtid: string): void {
    this.#domains.set(Number.parseInt(gtid, 10), gtid);
  }

  includes(text: string): boolean {
    const sequenceOf = (gtid = ''): number => Number(gtid.split('-')[2]);
    return [...new DomainGtids(text).#domains].every(
      ([domain, gtid]) => sequenceOf(this.#domains.get(domain)) >= sequenceOf(gtid),
    );
  }

  toString(): string {
    return [...this.#domains.values()].join();
  }
}

export interface Beginning {
  readonly gtid: string | undefined;
  /** When it committed, in microseconds since 1970. */
  readonly time: number;
  /** MariaDB says here what MySQL says with a BEGIN or XA START statement. */
  readonly opens?: 'transaction' | 'xa' | undefined;
}

const STANDALONE = 1;
const PREPARED_XA = 64;

export const uuidOf = (hex: string): string =>
  `${hex.slice(0, 8)}-${hex.slice(8, 12)}-${hex.slice(12, 16)}-${hex.slice(16, 20)}-${hex.slice(20)}`;

/** Each field follows its number. Signed integers have their sign in the lowest bit. */
function readTagged(body: Buffer): Beginning {
  const bytes = new Bytes(body);
  const after = (skipped: number): number => {
    for (let i = 0; i < skipped; i++) bytes.variable();
    return bytes.variable();
  };
  after(5);
  const uuid = uuidOf(Buffer.from(Array.from({ length: 16 }, () => bytes.variable())).toString('hex'));
  const number = after(1) / 2;
  const tag = bytes.take(after(1)).toString();
  return { gtid: `${uuid}:${tag}:${number}`, time: after(5) };
}

export function readBeginning({ type, time, body }: BinlogEvent, serverId: number): Beginning {
  if (type === TAGGED_GTID) return readTagged(body);
  if (type === MARIADB_GTID) {
    const flags = body.readUInt8(12);
    const opens = flags & PREPARED_XA ? 'xa' : flags & STANDALONE ? undefined : 'transaction';
    return { gtid: `${body.readUInt32LE(8)}-${serverId}-${body.readBigUInt64LE(0)}`, time: time * 1e6, opens };
  }
  const gtid =
    type === ANONYMOUS_GTID ? undefined : `${uuidOf(body.toString('hex', 1, 17))}:${body.readBigUInt64LE(17)}`;
  // The top bit says that the time on the first server follows.
  return { gtid, time: body.readUIntLE(42, 6) + (body.readUInt8(48) & 0x7f) * 2 ** 48 };
}
