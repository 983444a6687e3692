import { type AlibabaDtsSourceOptions, alibabaDtsAvro, alibabaDtsSource } from '@tailrace/alibaba-dts';
import type { Change, Source } from '@tailrace/core';
import { kafkaSource } from '@tailrace/kafka';

declare const dts: AlibabaDtsSourceOptions;
type User = { id: bigint; city: string | null };
type Tables = { 'shop.users': User };

export const source: Source<Change<User, 'shop.users'>> = alibabaDtsSource<Tables>({ ...dts, start: '1696984408@12' });
export const own: Source<Change<User>> = kafkaSource({ brokers: '', topics: 't', format: alibabaDtsAvro<Tables>() });

// @ts-expect-error The source makes up the login itself.
alibabaDtsSource({ ...dts, sasl: { mechanism: 'plain', username: 'a', password: 'b' } });
// @ts-expect-error There are two modes.
alibabaDtsSource({ ...dts, mode: 'poll' });
