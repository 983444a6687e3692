import { type Change, isChange } from '../model/change.ts';
import { TailraceError } from '../model/error.ts';

/** For steps that work on rows, which plain events do not have. */
export function requireChange(record: unknown): Change {
  if (isChange(record)) return record;
  throw new TailraceError('config', 'it received a record that is not a change', {
    remedy: 'For plain events use mapRecords() and filterRecords().',
  });
}
