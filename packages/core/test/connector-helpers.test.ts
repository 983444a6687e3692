import { blameRecord, parseOptions, TailraceError, timeOption } from '@tailrace/core';
import { describe, expect, it } from 'vitest';

describe('a time option', () => {
  const nine = Date.UTC(2026, 0, 31, 9);

  it.each([
    new Date(nine),
    nine,
    '2026-01-31T09:00:00.000Z',
    ' 2026-01-31t09:00z\r\n',
    '2026-01-31 09:00:00 UTC',
    '2026-01-31 17:00:00+08',
    '2026-01-31 14:30:00.000000 +0530',
    '2026-01-31T04:00-05:00',
  ])('reads %j', (given) => {
    expect(parseOptions('source', timeOption, given)).toBe(nine);
  });

  it.each([
    '2026-01-31',
    '2026-01-31T09:00:00',
    '2026-02-30T09:00Z',
    '01/02/2026',
    new Date(Number.NaN),
    -1,
    1.5,
    9e15,
  ])('refuses %j', (given) => {
    expect(() => parseOptions('source', timeOption, given)).toThrow(/an ISO time with a zone/);
  });
});

describe('blaming a record', () => {
  const record = { id: 1 };

  it('names the target and keeps the remedy', () => {
    const error = blameRecord(record, 'Kafka', new TailraceError('record', 'it is too large', { remedy: 'Trim it.' }));
    expect(error).toMatchObject({
      kind: 'record',
      message: 'a record cannot be written to Kafka: it is too large. Trim it.',
    });
    expect(error.record).toBe(record);
  });

  it("leaves faults that are not the record's their kind", () => {
    const refused = Object.assign(new Error('refused'), { code: 'ECONNREFUSED' });
    expect(blameRecord(record, 'Kafka', refused).kind).toBe('transient');
    expect(blameRecord(record, 'Kafka', new TailraceError('auth', 'no entry')).kind).toBe('auth');
  });
});
