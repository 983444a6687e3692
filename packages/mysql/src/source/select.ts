import { Bytes } from './binlog/bytes.ts';
import type { Wire } from './binlog/wire.ts';
import type { Bounds } from './layout.ts';

const QUERY = 3;
const OK = 0;
const END = 0xfe;
const NULL = 0xfb;

/** Rows in the text protocol, as they were sent. */
export interface Selected {
  readonly rows: Buffer[];
  readonly bytes: number;
  /** The rest was not read, so the connection is of no more use. */
  readonly isCut: boolean;
}

/** Runs one statement, and gives up on its rows once they exceed `maxBytes`. */
export async function select(wire: Wire, sql: string, maxBytes = Number.POSITIVE_INFINITY): Promise<Selected> {
  wire.send(Buffer.concat([Buffer.of(QUERY), Buffer.from(sql)]));
  const rows: Buffer[] = [];
  let bytes = 0;
  for (let part: 'start' | 'columns' | 'rows' = 'start'; bytes <= maxBytes; ) {
    while (!wire.next()) await wire.wait();
    const { buffer, start, end } = wire;
    const isEnd = buffer[start] === END && end - start < 9;
    if (part === 'start' ? buffer[start] === OK : isEnd && part === 'rows') return { rows, bytes, isCut: false };
    if (part !== 'rows') part = isEnd ? 'rows' : 'columns';
    else {
      rows.push(buffer.subarray(start, end));
      bytes += end - start;
    }
  }
  return { rows, bytes, isCut: true };
}

export function boundsOf(row: Buffer, bounds: Bounds = []): Bounds {
  const bytes = new Bytes(row);
  for (let i = 0; !bytes.isDone; i += 2) {
    const isNull = row[bytes.at] === NULL;
    const length = isNull ? 1 : bytes.packed();
    bounds[i] = isNull ? -1 : bytes.at;
    bounds[i + 1] = bytes.skip(length).at;
  }
  return bounds;
}
