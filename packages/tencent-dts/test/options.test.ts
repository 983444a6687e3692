import { readFileSync, writeFileSync } from 'node:fs';
import { pathToFileURL } from 'node:url';
import { scratchDir } from '@tailrace/dev';
import { tencentDtsSource } from '@tailrace/tencent-dts';
import { afterAll, describe, expect, it } from 'vitest';
import { ACCOUNT, decoded, drive, failureOf } from './support/drive.ts';
import { insert, USERS } from './support/task.ts';
import { schemaFile } from './support/wire.ts';

const folder = scratchDir('tencent-options');
afterAll(() => folder.remove());

const vendorText = readFileSync(schemaFile, 'utf8');
let serial = 0;
function fileWith(text) {
  const path = `${folder.path}/${++serial}.avsc`;
  writeFileSync(path, text);
  return path;
}

describe('options', () => {
  it.each([
    [{ group: undefined }, /group/],
    [{ format: 'avro' }, /schemaFile: format: 'avro' needs it/],
    [{ schemaFile }, /no other format takes it/],
    [{ format: 'canal' }, /format/],
    [{ include: ['users'] }, /with its database/],
    [{ start: { time: '2026-01-31 09:00' } }, /with a zone/],
    [{ topics: ['subs'] }, /topics/],
    [{ format: 'avro', schemaFile: `${folder.path}/missing.avsc` }, /missing.avsc: ENOENT/],
    [{ format: 'avro', schemaFile: fileWith('"string"') }, /no record named Record/],
    [{ format: 'avro', schemaFile: fileWith(vendorText.replace('"newColumns"', '"afterImages"')) }, /lacks newColumns/],
  ])('are refused, without the password (%#)', (options, problem) => {
    const { kind, message } = failureOf(() => tencentDtsSource({ ...ACCOUNT, ...options }));
    expect([kind, message]).toEqual(['config', expect.stringMatching(problem)]);
    expect(message).not.toContain(ACCOUNT.password);
  });

  it('are taken as they are typed, and a schema as an editor saves it', () => {
    const saved = pathToFileURL(fileWith(`\ufeff${vendorText.replaceAll('\n', '\r\n')}\r\n`));
    const options = { format: ' Avro', schemaFile: saved, topic: 'subs ', include: ' shop.users' };
    expect(decoded('avro', [insert(USERS, [1, 'a', 2])], options).changes).toMatchObject([
      { after: { id: 1, score: 2n } },
    ]);
  });

  it("refuse another source's position", () => {
    expect(failureOf(() => drive([[]], { from: { 'subs:0': { format: 1, offset: '3' } } })).kind).toBe('position');
  });
});
