import { expect, test } from 'vitest';
import { deliver } from '../src/sink/deliver.ts';
import { plan } from '../src/sink/plan.ts';
import { range } from './support.ts';

test('a long run of one key is sent one record at a time, without looking through those that wait', async () => {
  const body = new Uint8Array(1);
  const count = 20_000;
  const [stage] = plan(
    range(count).map(() => ({ key: 'hot', body, bytes: 4, order: 'key' })),
    false,
  );
  const chain = [];
  let looks = 0;
  for (let [entry] = stage; entry; [entry] = entry.followers) chain.push(entry);
  const position = new Map(chain.map((entry, index) => [entry, index]));
  for (const entry of chain) {
    for (let [name, value] of Object.entries(entry)) {
      const get = () => {
        looks++;
        return value;
      };
      const set = (next) => {
        value = next;
      };
      Object.defineProperty(entry, name, { get, set });
    }
  }

  const requests = [];
  const put = async (entries) => {
    requests.push(entries.map((entry) => position.get(entry)).join());
    return [];
  };
  await deliver(stage, put, new AbortController().signal);
  expect(requests).toEqual(range(count).map(String));
  expect(looks).toBeLessThan(10 * count);
});
