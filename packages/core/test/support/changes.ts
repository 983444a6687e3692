const column = (name, type) => ({ name, type, nullable: name !== 'id' });

export const fullSchema = {
  columns: [
    column('id', { kind: 'int32' }),
    column('status', { kind: 'text', length: 10 }),
    column('bio', { kind: 'text' }),
  ],
  key: ['id'],
  fullImages: true,
};
export const keyOnlySchema = { ...fullSchema, fullImages: false, fullImagesSetting: 'turn on full images' };

let serial = 0;

/** Makes changes of `public.users`. */
export function changesOf(schema) {
  const make = (op, before, after, rest = {}) => {
    const id = String(++serial).padStart(8, '0');
    const image = after ?? before;
    const key = image && { id: image.id };
    return {
      op,
      id,
      version: id,
      table: 'public.users',
      schema,
      transaction: null,
      committedAt: null,
      key,
      before,
      after,
      ...rest,
    };
  };
  return {
    snapshot: (row) => make('snapshot', null, row),
    insert: (row) => make('insert', null, row),
    update: (before, after, oldId = before?.id) =>
      make('update', before, after, oldId && oldId !== after.id && { oldKey: { id: oldId } }),
    delete: (before) => make('delete', before, null),
    truncate: () => make('truncate', null, null),
  };
}

export const user = (id, status = 'active', bio = `bio ${id}`) => ({ id, status, bio });

export const brief = (changes) => changes.map(({ op, before, after }) => [op, before, after]);

/** The rows that a keyed sink would hold. */
export function applyChanges(changes) {
  const rows = new Map();
  for (const { op, key, oldKey, after } of changes) {
    if (op === 'truncate') rows.clear();
    else {
      const { id } = oldKey ?? key;
      const kept = op === 'update' ? rows.get(id) : {};
      rows.delete(id);
      if (after) rows.set(key.id, { ...kept, ...after });
    }
  }
  return [...rows.values()].sort((a, b) => a.id - b.id);
}
