import { z } from 'zod';
import type { Members } from '../values/carriers.ts';
import { refuse } from '../values/faults.ts';

/** A node of a Kafka Connect schema, as its JSON converter writes it. */
export interface ConnectSchema {
  readonly type: string;
  readonly optional?: boolean | undefined;
  /** The logical type's or the struct's name. */
  readonly name?: string | null | undefined;
  readonly version?: number | undefined;
  readonly doc?: string | undefined;
  readonly parameters?: Readonly<Record<string, string>> | undefined;
  readonly default?: unknown;
  /** Its name in the struct that holds it. */
  readonly field?: string | undefined;
  readonly fields?: readonly ConnectSchema[] | undefined;
  readonly items?: ConnectSchema | undefined;
}

/** A message's key or value, whichever converter wrote it. */
export interface ConnectData {
  readonly schema: ConnectSchema | undefined;
  readonly payload: unknown;
}

export interface Key {
  readonly schema: ConnectSchema | undefined;
  readonly values: Members;
}

export const parameters = z.record(z.string(), z.union([z.string(), z.number().transform(String)]));

/** The members that reading depends on. */
const connectSchema: z.ZodType<ConnectSchema> = z.object({
  type: z.string(),
  optional: z.boolean().optional(),
  name: z.string().nullish(),
  parameters: parameters.optional(),
  field: z.string().optional(),
  fields: z.lazy(() => z.array(connectSchema)).optional(),
  items: z.lazy(() => connectSchema).optional(),
});

export const checkedSchema = (raw: unknown): ConnectSchema =>
  connectSchema.safeParse(raw).data ?? refuse('its schema is not a Kafka Connect schema');

/** Added to keys by the transformation that routes several tables to one topic. It holds the former topic's name. */
export const ROUTING_FIELD = '__dbz__physicalTableIdentifier';

export const DECIMAL = 'org.apache.kafka.connect.data.Decimal';
export const PRECISION = 'connect.decimal.precision';

/** PostgreSQL's infinities, as Debezium counts them. */
export const INFINITE_COUNTS = {
  days: { infinity: -2_147_472_692n, '-infinity': -2_147_472_691n },
  /** The same dates overflow in another way in a snapshot. Neither pair is within any database's range. */
  snapshotDays: { infinity: -622_191_234n, '-infinity': -625_821_272n },
  ms: { infinity: 9_223_372_036_825_200n, '-infinity': -9_223_372_036_832_400n },
  us: { infinity: 9_223_372_036_825_200_000n, '-infinity': -9_223_372_036_832_400_000n },
} as const;

/** Decimals that are no numbers, as Debezium spells them with `decimal.handling.mode=string`. */
export const SPECIAL_DECIMALS = [
  { ours: 'NaN', theirs: 'NAN' },
  { ours: 'Infinity', theirs: 'POSITIVE_INFINITY' },
  { ours: '-Infinity', theirs: 'NEGATIVE_INFINITY' },
] as const;

/** The name as Avro would have it. */
export const avroName = (name: string): string => name.replace(/[^\w.]/g, '_').replace(/(^|\.)(?=[\d.]|$)/g, '$1_');
