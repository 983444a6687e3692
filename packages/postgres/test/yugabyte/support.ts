import { yugabyteSource } from '../../src/yugabyte/source.ts';
import { afterTest, Tap } from '../source/tap.ts';
import { startYugabyte } from './stand-in.ts';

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
