import type { Cells } from './layout.ts';
import { COPY_DATA, READY_FOR_QUERY, type Wire } from './wire.ts';

/** Once the rows are this far past their budget, a new connection is cheaper than reading the rest. */
const MAX_SURPLUS_BYTES = 16 << 20;

const ESCAPES: Readonly<Record<string, string>> = { b: '\b', f: '\f', n: '\n', r: '\r', t: '\t', v: '\v' };

const unescaped = (cell: string): string => cell.replace(/\\(.)/g, (_, letter: string) => ESCAPES[letter] ?? letter);

/** One line of COPY's text format. */
export function cellsOf(line: string): Cells {
  const cells: Cells = [];
  let backslash = line.indexOf('\\');
  for (let start = 0; start <= line.length; ) {
    const tab = line.indexOf('\t', start);
    const end = tab < 0 ? line.length : tab;
    const cell = line.slice(start, end);
    if (backslash < 0 || backslash > end) cells.push(cell);
    else {
      cells.push(cell === '\\N' ? null : unescaped(cell));
      backslash = line.indexOf('\\', end);
    }
    start = end + 1;
  }
  return cells;
}

export interface CopiedLines {
  readonly lines: string[];
  readonly bytes: number;
  /** Whether more lines came than were kept. */
  readonly cut: boolean;
  /** Whether the server was left in mid-answer, which ends the connection's use. */
  readonly abandoned: boolean;
}

/** Runs statements and collects the lines of their COPY output: the first two, then more while under `maxBytes`. */
export async function copyLines(wire: Wire, sql: string, maxBytes: number): Promise<CopiedLines> {
  const lines: string[] = [];
  let bytes = 0;
  let surplus = 0;
  wire.query(sql);
  while (surplus < MAX_SURPLUS_BYTES) {
    if (!wire.next()) await wire.wait();
    else if (wire.type === READY_FOR_QUERY) return { lines, bytes, cut: surplus > 0, abandoned: false };
    else if (wire.type !== COPY_DATA) continue;
    else if (bytes >= maxBytes && lines.length >= 2) surplus += wire.end - wire.start;
    else {
      // The server sends each line as one message.
      lines.push(wire.buffer.toString('utf8', wire.start, wire.end - 1));
      bytes += wire.end - wire.start;
    }
  }
  return { lines, bytes, cut: true, abandoned: true };
}
