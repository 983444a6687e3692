import { type Change, type Decoder, type Encoder, type Format, json } from '@tailrace/core';
import { avro, canalJson, debeziumAvro, debeziumJson, maxwellJson } from '@tailrace/formats';
import { kinesisSink } from '@tailrace/kinesis';
import { expectTypeOf } from 'vitest';
import { z } from 'zod';

interface User {
  id: bigint;
  name: string;
}

expectTypeOf(json(z.object({ id: z.coerce.bigint(), name: z.string() }))).toEqualTypeOf<Format<User>>();
expectTypeOf(json<User>()).toEqualTypeOf<Format<User>>();
// @ts-expect-error: the schema yields another type
json<User>(z.string());

expectTypeOf(avro<User>({ schema: {}, key: { schema: 'long', of: (user) => user.id } })).toEqualTypeOf<Format<User>>();

expectTypeOf(canalJson()).toEqualTypeOf<Decoder<Change>>();
expectTypeOf(maxwellJson<{ 'shop.users': User }>()).toEqualTypeOf<Decoder<Change<User, 'shop.users'>>>();
expectTypeOf(debeziumJson<{ 'public.users': User }>()).toExtend<Decoder<Change<User, 'public.users'>>>();
expectTypeOf(debeziumAvro({ registry: 'http://localhost:8081' })).toExtend<Encoder<Change<User>>>();

kinesisSink({ stream: 'users', format: debeziumJson() });
// @ts-expect-error: Canal is only read
kinesisSink({ stream: 'users', format: canalJson() });
// @ts-expect-error: no such type
maxwellJson({ tables: { 'shop.users': { columns: { id: 'integer' } } } });
