import type { Chunk } from '../contracts/source.ts';
import type { Cut } from './cut.ts';

/**
 * Operators do not say which input an output came from, so records that new outputs must not get need epochs of their
 * own. The parts keep the records' order. Only the last has positions, so they must be committed together.
 */
export function byAudience(cut: Cut): Cut[] {
  const parts: Cut[] = [];
  const rest = new Map(cut.chunks);
  for (const [source, chunks] of cut.chunks) {
    if (!chunks.some(({ withheld }) => withheld?.size)) continue;
    const runs = runsOf(chunks);
    const closing = runs.at(-1)?.isWithheld ? undefined : runs.pop();
    for (const { chunk, records, bytes, isWithheld } of runs) {
      const { backfilling = false, backfills } = chunk;
      const part = { records, bytes, positions: {}, partial: true, backfilling, backfills, replaying: true };
      parts.push({ chunks: new Map([[source, [part]]]), replay: false, withheld: isWithheld ? source : undefined });
    }
    const ending = { records: closing?.records ?? [], bytes: closing?.bytes ?? 0 };
    rest.set(
      source,
      chunks.map((chunk, i) => ({ ...chunk, ...(i === chunks.length - 1 ? ending : { records: [], bytes: 0 }) })),
    );
  }
  return parts.length === 0 ? [cut] : [...parts, { ...cut, chunks: rest }];
}

interface Run {
  readonly chunk: Chunk<unknown>;
  readonly isWithheld: boolean;
  readonly records: unknown[];
  bytes: number;
}

function runsOf(chunks: readonly Chunk<unknown>[]): Run[] {
  const runs: Run[] = [];
  for (const chunk of chunks) {
    for (const record of chunk.records) {
      const isWithheld = chunk.withheld?.has(record) ?? false;
      if (runs.at(-1)?.isWithheld !== isWithheld) runs.push({ chunk, isWithheld, records: [], bytes: 0 });
      const run = runs.at(-1) as Run;
      run.records.push(record);
      run.bytes += chunk.bytes / chunk.records.length;
    }
  }
  return runs;
}
