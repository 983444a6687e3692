import type { Random } from '@tailrace/testing';

export const SCHEMA = `
  create table region (r_regionkey int primary key, r_name char(25) not null, r_comment varchar(152));
  create table nation (n_nationkey int primary key, n_name char(25) not null, n_regionkey int not null, n_comment varchar(152));
  create table part (p_partkey int primary key, p_name varchar(55), p_mfgr char(25), p_brand char(10), p_type varchar(25),
    p_size int, p_container char(10), p_retailprice numeric(15, 2), p_comment varchar(23));
  create table supplier (s_suppkey int primary key, s_name char(25), s_address varchar(40), s_nationkey int, s_phone char(15),
    s_acctbal numeric(15, 2), s_comment varchar(101));
  create table partsupp (ps_partkey int, ps_suppkey int, ps_availqty int, ps_supplycost numeric(15, 2), ps_comment varchar(199),
    primary key (ps_partkey, ps_suppkey));
  create table customer (c_custkey int primary key, c_name varchar(25), c_address varchar(40), c_nationkey int, c_phone char(15),
    c_acctbal numeric(15, 2), c_mktsegment char(10), c_comment varchar(117));
  create table orders (o_orderkey bigint primary key, o_custkey int, o_orderstatus char(1), o_totalprice numeric(15, 2),
    o_orderdate date, o_orderpriority char(15), o_clerk char(15), o_shippriority int, o_comment varchar(79));
  create table lineitem (l_orderkey bigint, l_partkey int, l_suppkey int, l_linenumber int, l_quantity numeric(15, 2),
    l_extendedprice numeric(15, 2), l_discount numeric(15, 2), l_tax numeric(15, 2), l_returnflag char(1), l_linestatus char(1),
    l_shipdate date, l_commitdate date, l_receiptdate date, l_shipinstruct char(25), l_shipmode char(10), l_comment varchar(44),
    primary key (l_orderkey, l_linenumber));
  create index on lineitem (l_partkey, l_suppkey);`;

// Domains are cut down to about what the queries ask for, so that a few hundred orders give every query rows.
const REGIONS = ['AMERICA', 'ASIA', 'EUROPE', 'MIDDLE EAST'];
const NATIONS = Object.entries({ BRAZIL: 0, CANADA: 0, CHINA: 1, FRANCE: 2, GERMANY: 2, 'SAUDI ARABIA': 3 });
const TYPES = ['ECONOMY ANODIZED STEEL', 'PROMO PLATED BRASS', 'MEDIUM POLISHED TIN', 'LARGE BRUSHED BRASS'];
const COLOURS = ['forest', 'green', 'ivory', 'khaki'];
const PARTS = 60;
const SUPPLIERS = 18;
const CUSTOMERS = 60;
const ORDERS = 500;
const DAY = 86_400_000;
const CURRENT_DATE = Date.UTC(1995, 5, 17);

type Cell = string | number;

const insert = (table: string, rows: readonly Cell[][]) =>
  `insert into ${table} values ${rows.map((row) => `(${row.map((cell) => `'${cell}'`)})`)} on conflict do nothing;`;
const times = <T>(count: number, make: (key: number) => T) => Array.from({ length: count }, (_, at) => make(at + 1));
const date = (time: number) => new Date(time).toISOString().slice(0, 10);
const supplierOf = (part: number, choice: number) => ((part + choice * 5) % SUPPLIERS) + 1;

/** Writes statements that fill and change the tables, with columns related as the benchmark relates them. */
export class Generator {
  readonly #random: Random;
  #lastOrder = 0;

  constructor(random: Random) {
    this.#random = random;
  }

  load(): string {
    return [
      insert(
        'region',
        REGIONS.map((name, key) => [key, name, '']),
      ),
      insert(
        'nation',
        NATIONS.map(([name, region], key) => [key, name, region, '']),
      ),
      insert('part', times(PARTS, this.#part)),
      insert('supplier', times(SUPPLIERS, this.#supplier)),
      insert('partsupp', times(PARTS, this.#supplies).flat()),
      insert('customer', times(CUSTOMERS, this.#customer)),
      this.#orders(ORDERS),
      'analyze',
    ].join('\n');
  }

  /** The benchmark's two refresh functions, and a row of each other table replaced as well. */
  refresh(): string {
    const { int } = this.#random;
    const oldOrders = times(20, () => int(1, this.#lastOrder));
    const [part, supplier, customer] = [int(1, PARTS), int(1, SUPPLIERS), int(1, CUSTOMERS)];
    return [
      this.#orders(20),
      `delete from lineitem where l_orderkey in (${oldOrders}); delete from orders where o_orderkey in (${oldOrders});`,
      `delete from part where p_partkey = ${part}; delete from partsupp where ps_partkey = ${part};`,
      `delete from supplier where s_suppkey = ${supplier}; delete from customer where c_custkey = ${customer};`,
      insert('part', [this.#part(part)]),
      insert('partsupp', this.#supplies(part)),
      insert('supplier', [this.#supplier(supplier)]),
      insert('customer', [this.#customer(customer)]),
    ].join('\n');
  }

  #money(min: number, max: number) {
    return (this.#random.int(min * 100, max * 100) / 100).toFixed(2);
  }

  #phone(nation: number) {
    return `${[13, 31, 23, 29, 11, 12][nation]}-${this.#random.int(100, 999)}-555-0100`;
  }

  #part = (key: number): Cell[] => {
    const { pick } = this.#random;
    const [brand, container] = pick([
      ['12', 'SM BOX'],
      ['23', 'MED BOX'],
      ['34', 'LG PACK'],
      ['45', 'JUMBO JAR'],
    ]) as string[];
    const name = `${pick(COLOURS)} ${pick(COLOURS)}`;
    return [
      key,
      name,
      `Manufacturer#${brand?.[0]}`,
      `Brand#${brand}`,
      pick(TYPES),
      pick([3, 9, 15, 15, 49]),
      container as string,
      900 + key,
      '',
    ];
  };

  #supplier = (key: number): Cell[] => {
    const nation = key % NATIONS.length;
    const comment = this.#random.chance(0.15) ? 'some Customer had Complaints' : 'steady';
    return [
      key,
      `Supplier#${key}`,
      `${this.#random.int(1, 99)} Mill Road`,
      nation,
      this.#phone(nation),
      this.#money(-999, 9999),
      comment,
    ];
  };

  #supplies = (part: number): Cell[][] =>
    times(4, (choice) => [part, supplierOf(part, choice), this.#random.int(1, 60), this.#money(1, 1000), '']);

  #customer = (key: number): Cell[] => {
    const nation = this.#random.int(0, NATIONS.length - 1);
    const segment = this.#random.pick(['BUILDING', 'MACHINERY']);
    return [
      key,
      `Customer#${key}`,
      `${key} High Street`,
      nation,
      this.#phone(nation),
      this.#money(-999, 9999),
      segment,
      '',
    ];
  };

  #orders(count: number): string {
    const { int, pick, chance } = this.#random;
    const lines: Cell[][] = [];
    const orders = times(count, () => {
      const key = ++this.#lastOrder;
      const placed = Date.UTC(1993, 5, 1) + int(0, 1150) * DAY;
      const own = times(int(1, 7), (number) => this.#line(key, number, placed));
      lines.push(...own);
      const statuses = new Set(own.map((line) => line[9]));
      // A third of the customers never order.
      const customer = int(0, CUSTOMERS / 3 - 1) * 3 + int(1, 2);
      const priority = pick(['1-URGENT', '2-HIGH', '3-MEDIUM', '5-LOW']);
      const comment = chance(0.1) ? 'special handling requests' : 'plain';
      const status = statuses.size > 1 ? 'P' : (own[0]?.[9] as string);
      return [key, customer, status, this.#money(1000, 400_000), date(placed), priority, 'Clerk#1', 0, comment];
    });
    return insert('orders', orders) + insert('lineitem', lines);
  }

  #line(order: number, number: number, placed: number): Cell[] {
    const { int, pick } = this.#random;
    const [part, quantity] = [int(1, PARTS), int(1, 50)];
    const shipped = placed + int(1, 121) * DAY;
    const received = shipped + int(1, 30) * DAY;
    return [
      ...[
        order,
        part,
        supplierOf(part, int(1, 4)),
        number,
        quantity,
        quantity * (900 + part),
        int(0, 10) / 100,
        int(0, 8) / 100,
      ],
      ...[received <= CURRENT_DATE ? pick(['R', 'A']) : 'N', shipped > CURRENT_DATE ? 'O' : 'F'],
      ...[shipped, placed + int(30, 90) * DAY, received].map(date),
      ...[pick(['DELIVER IN PERSON', 'NONE']), pick(['AIR', 'MAIL', 'SHIP', 'RAIL']), ''],
    ];
  }
}
