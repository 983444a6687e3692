// The bytes of the wire protocol and of yboutput, written apart from the code that reads them.

const number = (bytes) => (value) =>
  Buffer.from(
    BigInt(value)
      .toString(16)
      .padStart(2 * bytes, '0'),
    'hex',
  );
export const [int16, int32, int64] = [2, 4, 8].map(number);

export const bytesOf = (...parts) => Buffer.concat(parts.flat().map((part) => Buffer.from(part)));

export function frame(type, ...parts) {
  const body = bytesOf(...parts);
  return bytesOf(type, int32(body.length + 4), body);
}

export const errorFrame = (code, message) => frame('E', `SERROR\0C${code}\0M${message}\0\0`);

export const UNCHANGED = Symbol('unchanged');

/** Cells are buffers, null or UNCHANGED. */
export const tuple = (letter, cells) =>
  bytesOf(
    letter,
    int16(cells.length),
    cells.map((cell) => (cell === null ? 'n' : cell === UNCHANGED ? 'u' : bytesOf('t', int32(cell.length), cell))),
  );

/** Reads the tuples of a row message, by their letters. */
export function tuplesOf(message) {
  const tuples = {};
  for (let at = 5; at < message.length; ) {
    const letter = String.fromCharCode(message[at]);
    const length = message.readUInt16BE(at + 1);
    at += 3;
    tuples[letter] = Array.from({ length }, () => {
      const kind = String.fromCharCode(message[at++]);
      if (kind !== 't') return kind === 'n' ? null : UNCHANGED;
      const start = at + 4;
      at = start + message.readUInt32BE(at);
      return message.subarray(start, at);
    });
  }
  return tuples;
}

/** Gives a Relation message another identity and flags no key column, since the service may not. */
export function relationAs(message, identity) {
  const copy = Buffer.from(message);
  let at = copy.indexOf(0, copy.indexOf(0, 5) + 1) + 1;
  copy.write(identity, at);
  const names = [];
  for (at += 3; at < copy.length; at = copy.indexOf(0, at + 1) + 9) {
    copy[at] = 0;
    names.push(copy.toString('utf8', at + 1, copy.indexOf(0, at + 1)));
  }
  return { message: copy, names };
}

const same = (a, b) => a === b || (Buffer.isBuffer(a) && Buffer.isBuffer(b) && a.equals(b));

/** What the service sends for a row message that PostgreSQL wrote under REPLICA IDENTITY FULL. */
export function rowsAs(message, identity, isKey) {
  const { O: old, N: sent } = tuplesOf(message);
  const row = sent?.map((cell, i) => (cell === UNCHANGED ? old[i] : cell));
  const write = (tag, ...tuples) => bytesOf(tag, message.subarray(1, 5), ...tuples);
  const keyOnly = () => old.map((cell, i) => (isKey[i] ? cell : null));
  const insert = () => write('I', tuple('N', row));
  const remove = () => write('D', identity === 'f' ? tuple('O', old) : tuple('K', keyOnly()));
  if (!old) return [insert()];
  if (!row) return [remove()];
  if (row.some((cell, i) => isKey[i] && !same(cell, old[i]))) return [remove(), insert()];
  if (identity === 'f') return [write('U', tuple('O', old), tuple('N', row))];
  const changed = row.map((cell, i) => (identity === 'c' && !isKey[i] && same(cell, old[i]) ? UNCHANGED : cell));
  return [write('U', tuple('N', changed))];
}

export const tagOf = (message) => String.fromCharCode(message[0]);
