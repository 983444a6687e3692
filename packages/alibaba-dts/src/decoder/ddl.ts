import type { Change } from '@tailrace/core';
import {
  admitRewrite,
  type CaptureSettings,
  definitionChange,
  ordinal,
  quoted,
  type Rewrite,
  readStatement,
  refuse,
  type Stamp,
  truncation,
  withoutColumns,
} from '@tailrace/formats/authoring';
import { type Names, partsOf } from './names.ts';
import type { DtsRecord } from './record.ts';

const WITH_SCHEMAS = ['PostgreSQL', 'PPAS', 'SQLServer'];

function foldOf({ source: { sourceType }, tags }: DtsRecord): (name: string) => string {
  if (sourceType === 'Oracle' || sourceType === 'DB2') return (name) => name.toUpperCase();
  const isLower = sourceType === 'PostgreSQL' || sourceType === 'PPAS' || tags.lowerCaseTableNames === 'true';
  return (name) => (isLower ? name.toLowerCase() : name);
}

/** A statement's name with what it leaves out taken from `objectName`; undefined if that does not tell either. */
function resolve(written: readonly string[], record: DtsRecord, isAlone: boolean): readonly string[] | undefined {
  const context = partsOf(record);
  const length = context.length === 3 || WITH_SCHEMAS.includes(record.source.sourceType) ? 3 : 2;
  const parts = [...context.slice(0, Math.max(length - written.length, 0)), ...written];
  if (parts.length !== length) return undefined;
  if (isAlone && context.length === length && `${context}`.toLowerCase() === `${parts}`.toLowerCase()) return context;
  // This setting of MySQL's folds quoted names too.
  return record.tags.lowerCaseTableNames === 'true' ? parts.map((part) => part.toLowerCase()) : parts;
}

/** Where a name is in doubt, or a database may be one shard of another, any table may be meant. */
function reachOf(rewrite: Rewrite, { tags }: DtsRecord, isResolved: boolean): Rewrite {
  return !isResolved || (rewrite.beyond && tags.l_db_name) ? { ...rewrite, beyond: 'any' } : rewrite;
}

export interface DdlContext {
  readonly names: Names;
  readonly settings: CaptureSettings;
  readonly warn: (message: string) => void;
}

/** For each table that a statement names: `truncate` if it empties or drops it, and `ddl` unless it only empties it. */
export function ddlChanges(record: DtsRecord, stamp: Stamp, { names, settings, warn }: DdlContext): Change[] {
  const sql = record.afterImages;
  if (typeof sql !== 'string') return refuse('it is DDL, but holds no statement');
  const { verb, tables, rewrite } = readStatement(sql, foldOf(record));
  const resolved = tables.map((name) => resolve(name, record, tables.length === 1));
  if (verb !== 'other' && (tables.length === 0 || resolved.includes(undefined))) {
    refuse(`its statement would ${verb} a table, but does not say in which database or schema`);
  }

  const changes: Change[] = [];
  for (const [index, parts] of resolved.entries()) {
    const table = parts && names.tableOf(parts, record);
    if (!table) continue;
    if (verb !== 'other' && names.isShard(parts, record)) {
      refuse(
        `its statement would ${verb} one shard of ${quoted(table)}, and the rows of that shard cannot be told apart`,
        "Set names: 'physical' to keep each shard as a table of its own.",
      );
    }
    const layout = withoutColumns(table);
    const stampOf = (step: number): Stamp => {
      const suffix = ordinal(2 * index + step);
      return { ...stamp, id: stamp.id + suffix, version: stamp.version + suffix };
    };
    if (verb !== 'other') changes.push(truncation(layout, stampOf(0)));
    if (verb !== 'truncate') changes.push(definitionChange(layout, stampOf(1), sql));
  }
  const captured = [...new Set(changes.map(({ table }) => table))];
  const warning = admitRewrite(rewrite && reachOf(rewrite, record, !resolved.includes(undefined)), captured, settings);
  if (warning) warn(`at ${stamp.committedAt}, ${warning}`);
  return changes;
}
