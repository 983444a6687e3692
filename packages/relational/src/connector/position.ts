import { type Positions, TailraceError } from '@tailrace/core';

/** The position of a source that has one split. Undefined before its first checkpoint. */
export function onlyPosition<Position extends { readonly format: number }>(
  positions: Positions,
  split: string,
  format: number,
): Position | undefined {
  const position = positions[split] as Position | undefined;
  if (position?.format === format || Object.keys(positions).length === 0) return position;
  throw new TailraceError('position', 'the checkpoint was written by another kind of source, or by a newer release', {
    remedy: 'Run the release and the source that wrote it, or reset the pipeline.',
  });
}
