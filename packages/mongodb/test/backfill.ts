import { seededRandom } from '@tailrace/dev';
import { Binary, Decimal128, Long, MaxKey, MinKey, ObjectId, Timestamp, UUID } from 'mongodb';
import { expect } from 'vitest';
import { itWaits, range, replica } from './tap.ts';

const OID = '65a000000000000000000001';
const MIXED = [
  ...[new MinKey(), null, Number.NaN, -Infinity, -1, 0.1, Decimal128.fromString('0.1'), 7, 2 ** 53],
  ...[Long.fromString('9007199254740993'), '', '7', '"7"', 'null', 'true', '$x', OID, 'a\0', 'a', 'B', 'é', '😀'],
  ...[{}, { a: 1, b: 2 }, { b: 2, a: 1 }, new Map(Object.entries({ b: 1 })).set('1', 2), { 1: 2, b: 1 }],
  ...[new Binary(Buffer.from('z')), new UUID('123e4567-e89b-42d3-a456-426614174000'), new ObjectId(OID)],
  ...[false, true, new Date(-1), new Date(5), new Timestamp({ t: 1, i: 1 }), new MaxKey()],
];
const WORDS = range(26).map((i) => `${String.fromCharCode((i % 2 ? 65 : 97) + i)}${i}`);

const KINDS = [
  ['ids of every type', MIXED, {}],
  ['a collation', WORDS, { collation: { locale: 'en', strength: 2 } }],
  ['a clustered index', WORDS, { clusteredIndex: { key: { _id: 1 }, unique: true } }],
];

export function backfillSuite({ database }) {
  for (const [kind, ids, options] of KINDS) {
    itWaits(`gives each document once under writes and restarts, with ${kind}`, async () => {
      const { t, tap: tapOf } = await database(options);
      const random = seededRandom(ids.length);
      const expected = new Map(ids.map((_, slot) => [slot, 0]));
      await t.insertMany(ids.map((_id, slot) => ({ _id, slot, n: 0 })));
      const write = async () => {
        const slot = random.int(0, ids.length - 1);
        if (!expected.has(slot)) {
          expected.set(slot, 0);
          await t.insertOne({ _id: ids[slot], slot, n: 0 });
        } else if (random.chance(0.25)) {
          expected.delete(slot);
          await t.deleteOne({ slot });
        } else {
          expected.set(slot, expected.get(slot) + 1);
          await t.updateOne({ slot }, { $inc: { n: 1 } });
        }
      };
      const tables = { t: { columns: { slot: 'int32', n: 'int32' } } };
      const tap = await tapOf({ tables }, { throttle: { rowsAtOnce: 1, delay: () => 0, spend() {} } }).open();
      while ((await tap.read()).backfilling) {
        if (tap.chunks.at(-1).records[0]?.op !== 'snapshot') continue;
        for (const _ of range(2)) await write();
        if (random.chance(0.15)) await tap.open();
      }
      await tap.drain();
      expect(new Map([...replica(tap.changes).values()].map(({ slot, n }) => [slot, n]))).toEqual(expected);
      expect(new Set(tap.changes.map(({ op }) => op))).toContain('update');
    });
  }

  itWaits('gives each document once while writers race its slices', async () => {
    const { t, tap: tapOf } = await database();
    await t.insertMany(range(400).map((_id) => ({ _id, n: 0 })));
    const tables = { t: { columns: { _id: 'int32', n: 'int32' } } };
    const tap = await tapOf({ tables }, { throttle: { rowsAtOnce: 10, delay: () => 0, spend() {} } }).open();
    let isBackfilling = true;
    const writers = range(3).map(async (seed) => {
      for (const random = seededRandom(seed); isBackfilling; ) {
        // Near the end of what has been read, where a slice and a write can miss each other.
        const first = (tap.changes.findLast(({ op }) => op === 'snapshot')?.key._id ?? 0) + random.int(-5, 15);
        const own = { _id: Math.floor(first / 3) * 3 + seed };
        const concern = { writeConcern: { w: 1 } };
        if (random.chance(0.3)) await t.deleteOne(own, concern);
        else await t.updateOne(own, { $inc: { n: 1 } }, { ...concern, upsert: true });
      }
    });
    try {
      while (isBackfilling) isBackfilling = (await tap.read()).backfilling;
    } finally {
      isBackfilling = false;
      await Promise.all(writers);
    }
    await tap.drain();
    const rows = [...replica(tap.changes).values()].map(({ _id, n }) => ({ _id, n }));
    expect(rows.sort((a, b) => a._id - b._id)).toEqual(await t.find().sort({ _id: 1 }).toArray());
  });

  itWaits('reports its progress, and resumes where it stopped', async () => {
    const { t, tap: tapOf } = await database();
    await t.insertMany(range(3000).map((_id) => ({ _id, text: 'x'.repeat(1000) })));
    const tap = await tapOf().open();
    while (tap.changes.length < 500) await tap.read();
    const rows = tap.changes.length;
    expect(tap.chunks.at(-1).backfills).toMatchObject([{ phase: 'backfilling', rows, estimatedRows: 3000 }]);
    expect(await (await tap.open()).drain()).toHaveLength(3000 - rows);
    expect(replica(tap.changes).size).toBe(3000);
  });
}
