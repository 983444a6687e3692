export * from './journal.ts';
export type { JournalPosition, JournalStart } from './options.ts';
export * from './sink.ts';
export * from './source.ts';
export type { CheckpointMessage, JournalEntry, JournalMessage, RecordsMessage, Subscriber } from './subscriber.ts';
export type { SubscriptionStatus } from './subscriptions.ts';
