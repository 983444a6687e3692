import { type Change, type ChangesOf, type Connectors, completeRows, json, type Stream } from '@tailrace/core';
import { type KinesisMessage, kinesisSink, kinesisSource } from '@tailrace/kinesis';

interface User {
  id: bigint;
  city: string | null;
}

declare const read: Connectors['read'];
declare const write: Connectors['write'];
declare const users: Stream<Change<User>>;
declare const untyped: Stream<Change>;
declare const both: Stream<ChangesOf<{ users: User; orders: { id: bigint; buyer: bigint } }>>;
declare const clicks: Stream<{ page: string }>;
const stream = 'users';

users.pipe(write(kinesisSink({ stream, format: json() })));
users.pipe(write(kinesisSink({ stream, format: json(), partitionKey: (user) => user.city })));
users.pipe(write(kinesisSink({ stream, partitionKey: 'city' })));
users.pipe(write(kinesisSink({ stream, partitionKey: ['city', 'id'] })));
users.pipe(write(kinesisSink({ stream, partitionKey: (user) => user.id % 16n })));
users.pipe(write(kinesisSink({ stream, format: { encode: (change) => Buffer.from(change.after?.city ?? '') } })));
users.pipe(completeRows(), write(kinesisSink({ stream, partitionKey: (user) => user.city ?? `user-${user.id}` })));
untyped.pipe(write(kinesisSink({ stream, partitionKey: 'anything' })));
untyped.pipe(write(kinesisSink({ stream, partitionKey: (row) => row.city })));
both.pipe(write(kinesisSink({ stream, partitionKey: (row) => ('buyer' in row ? row.buyer : row.id) })));
clicks.pipe(write(kinesisSink({ stream, partitionKey: (click) => click.page.toLowerCase() })));

read('a', kinesisSource<User>({ stream })) satisfies Stream<User>;
read('b', kinesisSource({ stream, format: json<User>(), envelope: true })) satisfies Stream<KinesisMessage<User>>;

const madeEarlier = kinesisSink({ stream, partitionKey: 'city' });
users.pipe(write(madeEarlier));

// @ts-expect-error: no such column
users.pipe(write(kinesisSink({ stream, partitionKey: 'town' })));
// @ts-expect-error: no such column
users.pipe(write(kinesisSink({ stream, partitionKey: (user) => user.town })));
// @ts-expect-error: only one of the tables has it
both.pipe(write(kinesisSink({ stream, partitionKey: 'city' })));
// @ts-expect-error: no such field
clicks.pipe(write(kinesisSink({ stream, partitionKey: 'city' })));
