import type { KeyValueReader } from '@tailrace/core';
import { QueryError } from '../query-error.ts';
import { Storage } from '../state/storage.ts';
import type { ViewPlan } from './blueprint.ts';
import type { Manifest, ViewRecord } from './manifest.ts';
import { ShownRows } from './shown-rows.ts';

/** A view's committed record, unless it has no result under its present plan or stands between two results. */
export function readableRecord({ name, fingerprint }: ViewPlan, manifest: Manifest): ViewRecord | undefined {
  const record = manifest.views.get(name);
  return record?.fingerprint === fingerprint && record.isReady && record.releaseFrom === undefined ? record : undefined;
}

/** Undefined while there is nothing to show. Throws if the view is in its error state. */
export function readShown(plan: ViewPlan, state: KeyValueReader, manifest: Manifest): ShownRows | undefined {
  const record = readableRecord(plan, manifest);
  if (record?.failure) throw new QueryError(`view "${plan.name}"`, record.failure);
  return record && new ShownRows(plan, record, Storage.readOnly(state));
}
