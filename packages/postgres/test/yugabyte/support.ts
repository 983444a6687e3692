import { expect } from 'vitest';
import { yugabyteSource } from '../../src/yugabyte/source.ts';
import { afterTest, Tap } from '../source/tap.ts';
import { startYugabyte } from './stand-in.ts';

export const T = `create table t (id int primary key, name text, dept text); insert into t values (1001, 'Alice', 'Packaging')`;
export const BIG = `create table t (id int primary key, name text);
  insert into t select n, repeat('x', 1000) from generate_series(400, 1, -1) n`;
export const LSN_TYPES = ['SEQUENCE', 'HYBRID_TIME'];

export const failure = (kind, words) => ({ kind, message: expect.stringMatching(words) });
export const refused = (promise, kind, words) => expect(promise).rejects.toMatchObject(failure(kind, words));

class YugabyteTap extends Tap {
  get source() {
    return yugabyteSource(this.options);
  }
}

/** A stand-in for the length of one test, and readers of its table `t`. */
export async function service(postgres, setup, script = {}) {
  const yb = await startYugabyte(postgres, setup, script);
  afterTest(() => yb.stop());
  yb.tap = (options = {}, context = {}) => new YugabyteTap({ url: yb.url, tables: ['t'], ...options }, context);
  /** A reader that has caught up. */
  yb.follow = async (options = {}, context = {}) => {
    const tap = await yb.tap(options, context).open();
    await tap.drain();
    return tap;
  };
  return yb;
}
