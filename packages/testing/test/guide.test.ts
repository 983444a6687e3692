import { mkdtemp, readdir, readFile, rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { decodeValue } from '@tailrace/core';
import { sinkChecks, sourceChecks } from '@tailrace/testing';
import { describe, expect, it } from 'vitest';
import { spoolSink, spoolSource } from './typings/spool.ts';

async function newFolder() {
  const folder = await mkdtemp(join(tmpdir(), 'tailrace-spool-'));
  return { folder, cleanUp: () => rm(folder, { recursive: true, maxRetries: 3 }) };
}

const source = sourceChecks({
  numberOf: ({ id }) => id,
  async setUp() {
    const { folder, cleanUp } = await newFolder();
    async function produce(numbers) {
      const writer = await spoolSink(folder).open();
      await writer.write(numbers.map((id) => ({ id })));
      await writer.close();
    }
    return { source: spoolSource(folder), produce, cleanUp };
  },
});

const sink = sinkChecks({
  record: (id) => ({ id }),
  badRecord: { id: () => {} },
  async setUp() {
    const { folder, cleanUp } = await newFolder();
    async function stored() {
      const names = (await readdir(folder)).filter((name) => name.endsWith('.batch'));
      const files = await Promise.all(names.map((_, index) => readFile(join(folder, `${index}.batch`))));
      return files.flatMap((bytes) => decodeValue(bytes)).map(({ id }) => id);
    }
    return { sink: spoolSink(folder), stored, cleanUp };
  },
});

describe("the guide's connector", () => {
  it('is printed whole, in under 60 lines', async () => {
    const read = (path) => readFile(new URL(path, import.meta.url), 'utf8');
    const code = await read('./typings/spool.ts');
    expect(await read('../../../docs/writing-a-connector.md')).toContain(`\`\`\`ts\n${code}\`\`\``);
    expect(code.split('\n').length).toBeLessThan(60);
  });

  for (const { name, run } of source) it(`as a source, ${name}`, run);
  for (const { name, run } of sink) it(`as a sink, ${name}`, run);
});
