import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { alibabaDtsAvro, alibabaDtsSchema } from '@tailrace/alibaba-dts';
import avsc from 'avsc';
import { describe, expect, it } from 'vitest';

// Records printed in cloudkdb/demo (MIT), encoded again with each of the vendor's two schemas.
const { SAMPLES_DIR } = process.env;
const file = (name) => readFileSync(join(SAMPLES_DIR, 'alibaba-dts', name));
const read = (name, fields) => alibabaDtsAvro().read({ value: file(`${name}.reencoded-${fields}.bin`), offset: 7 });

/** As the samples were printed: bytes as text, and no names of branches. */
function printed(record) {
  const cellOf = (cell) => Object.values(cell).map((branch) => ({ ...branch, value: `${branch.value}` }))[0];
  const imageOf = (image) => (Array.isArray(image) ? image.map(cellOf) : image);
  const { id, beforeImages, afterImages } = record;
  return { ...record, id: Number(id), beforeImages: imageOf(beforeImages), afterImages: imageOf(afterImages) };
}

const NAMES = ['mysql-insert', 'mysql-delete', 'mysql-ddl'];

describe.skipIf(!SAMPLES_DIR)('public samples, from the folder that SAMPLES_DIR names', () => {
  it.each(NAMES)('%s is the printed record, in both schema versions', (name) => {
    const expected = JSON.parse(`${file(`${name}.json`)}`);
    expect(printed(read(name, 15).record)).toEqual(expected);
    expect(printed(read(name, 14).record)).toEqual({ ...expected, bornTimestamp: null });
  });

  it.each(NAMES)('%s is written again, byte for byte, with the exported schema', (name) => {
    const [type, bytes] = [avsc.Type.forSchema(alibabaDtsSchema), file(`${name}.reencoded-15.bin`)];
    expect(type.toBuffer(type.fromBuffer(bytes))).toEqual(bytes);
  });

  it.each([14, 15])('become changes, with %i fields', (fields) => {
    const columns = [
      { name: 'a', type: { kind: 'int64' }, nullable: false },
      { name: 'b', type: { kind: 'text' }, nullable: true },
    ];
    const common = { table: 'mydb.t1', key: { a: 123456789n }, schema: { columns, key: ['a'], fullImages: true } };
    expect(NAMES.flatMap((name) => read(name, fields).changes)).toMatchObject([
      {
        ...common,
        op: 'insert',
        before: null,
        after: { a: 123456789n, b: 'test insert statement.' },
        committedAt: '2023-10-11T00:33:28Z',
      },
      { ...common, op: 'delete', before: { a: 123456789n, b: 'test update statement.' }, after: null },
      {
        op: 'ddl',
        table: 'mydb.t1',
        statement: 'create table t1(a bigint primary key, b varchar(100))',
        transaction: '281c62dc-590c-11ee-a295-00163e390c7c:108156',
      },
    ]);
  });
});
