import type { Source } from '@tailrace/core';
import { tencentDtsSource } from '@tailrace/tencent-dts';
import { expectTypeOf } from 'vitest';

const account = { brokers: 'localhost:9092', topic: 't', group: 'g', username: 'u', password: 'p' };
const source = tencentDtsSource<{ 'shop.users': { id: number }; 'shop.notes': { text: string } }>(account);

declare const change: typeof source extends Source<infer Change> ? Change : never;
if (change.table === 'shop.users' && change.op === 'insert') expectTypeOf(change.after).toEqualTypeOf<{ id: number }>();

// @ts-expect-error The service has one way to sign in.
tencentDtsSource({ ...account, sasl: { mechanism: 'plain', username: 'u', password: 'p' } });
