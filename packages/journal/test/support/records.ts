export const silent = { debug() {}, info() {}, warn() {}, error() {} };

export const range = (count, from = 0) => Array.from({ length: count }, (_, index) => from + index);

export const schema = {
  columns: [
    { name: 'id', type: { kind: 'int32' }, nullable: false },
    { name: 'note', type: { kind: 'text' }, nullable: true },
  ],
  key: ['id'],
  fullImages: true,
};

export const insert = (id, transaction, note = '') => ({
  op: 'insert',
  id: `change-${id}`,
  version: String(id).padStart(12, '0'),
  table: 'public.notes',
  schema,
  transaction: transaction === null ? null : String(transaction),
  committedAt: '2024-02-29T13:00:00Z',
  key: { id },
  before: null,
  after: { id, note },
});

export const idsOf = (changes) => changes.map(({ after }) => after.id);

/** A source that ends after `count` chunks, each made by `chunkAt`. */
export function chunkSource(count, chunkAt, description = {}) {
  return {
    name: 'chunks',
    inspect: async () => description,
    async open({ positions }) {
      let at = positions.at ?? 0;
      return {
        async read() {
          if (at >= count) return null;
          const chunk = await chunkAt(at);
          return { bytes: 100 * chunk.records.length, ...chunk, positions: { at: ++at } };
        },
        head: async () => (reached) => reached.at >= count,
        async close() {},
      };
    },
  };
}
