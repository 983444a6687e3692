import { journalSink, journalSource } from '@tailrace/journal';
import { sinkChecks, sourceChecks } from '@tailrace/testing';
import { describe, it } from 'vitest';
import { connect, newDirectory, open, receiveThrough, recordsOf } from './support/fixtures.ts';
import { insert } from './support/records.ts';

describe('journalSink', () => {
  const checks = sinkChecks({
    transactional: true,
    lockTimeout: 10,
    record: (number) => ({ number }),
    badRecord: { number: () => {} },
    async setUp() {
      const directory = newDirectory();
      const journal = await open(directory);
      const subscriber = await journal.subscribe('check');
      const numbers = [];
      const stored = async () => {
        const messages = await receiveThrough(subscriber, journal.status().lastSequence);
        numbers.push(...recordsOf(messages).map(({ number }) => number));
        return numbers;
      };
      return { sink: journalSink({ directory }), stored };
    },
  });
  for (const { name, run } of checks) it(name, run);
});

describe('journalSource', () => {
  const checks = sourceChecks({
    transactions: true,
    numberOf: ({ after }) => after.id,
    async setUp() {
      const directory = newDirectory();
      const writer = await connect(directory);
      const produce = (numbers) => writer.append(...numbers.map((number) => insert(number, numbers[0])));
      return { source: journalSource({ directory }), produce };
    },
  });
  for (const { name, run } of checks) it(name, run);
});
