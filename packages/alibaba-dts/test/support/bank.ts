import { seededRandom } from '@tailrace/dev';
import {
  begin,
  COMMIT,
  character,
  ddl,
  decimal,
  HEARTBEAT,
  insert,
  integer,
  NONE,
  NULL,
  remove,
  update,
} from './messages.ts';
import { at, FILLER, range } from './service.ts';

const CITIES = ['杭州', 'Oslo', 'São Paulo', null];
const ACCOUNTS = { name: 'bank.accounts', fields: { id: 8, city: 253, balance: 246 } };
// It has no key, so a repeat would show as a second row.
const LEDGER = { name: 'bank.ledger', fields: { step: 3 }, tags: {} };

const cells = ({ id, city, balance }) => [integer(id), city ? character(city) : NULL, decimal(`${balance}.00`)];

/** Accounts whose balances add up to nothing after each transaction, and never inside one. */
export function bankOf(seed) {
  const random = seededRandom(seed);
  const accounts = range(12).map((id) => ({ id, city: CITIES[id % 4], balance: 0 }));
  let [step, nextId] = [0, 100];

  function change(account, values, unsent) {
    const before = cells(account);
    const after = cells(Object.assign(account, values));
    return update(before, unsent ? after.with(1, NONE) : after, ACCOUNTS);
  }

  function transfer() {
    const [from] = accounts.splice(random.int(0, accounts.length - 1), 1);
    const [to, amount] = [random.pick(accounts), random.int(1, 500)];
    const rows = [change(from, { balance: from.balance - amount }, step % 3 === 0), insert([integer(++step)], LEDGER)];
    if (step % 5 === 0) rows.push(change(from, { id: nextId++, city: random.pick(CITIES) }));
    if (step % 7 === 0)
      rows.push(remove(cells(from), ACCOUNTS), insert(cells(Object.assign(from, { id: nextId++ })), ACCOUNTS));
    rows.push(change(to, { balance: to.balance + amount }));
    accounts.push(from);
    const records = [begin(`g:${step}`), ...rows, COMMIT, ...(step % 4 === 0 ? [HEARTBEAT, FILLER] : [])];
    return at(
      Math.floor(step / 25),
      records.map((record) => ({ ...record, position: `${step}@1` })),
    );
  }

  const stale = insert(cells({ id: 99, city: 'Oslo', balance: 0 }), ACCOUNTS);
  const opened = accounts.map((account) => insert(cells(account), ACCOUNTS));
  const truncate = ddl('TRUNCATE TABLE `accounts`', { name: 'bank' });
  return {
    opening: at(
      0,
      ddl('create table accounts (id bigint)', { name: 'bank' }),
      stale,
      truncate,
      begin('g:0'),
      opened,
      COMMIT,
    ),
    transfers: (count) => range(count).flatMap(transfer),
    steps: () => step,
    rows: () =>
      accounts
        .toSorted((a, b) => a.id - b.id)
        .map(({ id, city, balance }) => ({ id: `${id}`, city, balance: `${balance}.00` })),
  };
}
