import { alibabaDtsSource } from '@tailrace/alibaba-dts';
import { sourceChecks } from '@tailrace/testing';
import { it } from 'vitest';
import { at, newInstance, transaction } from '../support/service.ts';

const checks = sourceChecks({
  transactions: true,
  timeout: 30_000,
  numberOf: ({ key }) => Number(key.id),
  async setUp() {
    const { options, send } = await newInstance();
    const produce = (numbers) => send(at(Math.floor(numbers[0] / 6), transaction(...numbers)));
    return { source: alibabaDtsSource(options), produce };
  },
});

for (const { name, run } of checks) it(name, run);
