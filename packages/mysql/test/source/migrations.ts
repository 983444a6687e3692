import { describe, expect, it } from 'vitest';
import { brief, database, expectReplica } from './rig.ts';

const TABLE = "create table t (id int primary key, v varchar(9), e enum('a')); insert into t values (1, 'one', 'a')";
const namesIn = ({ schema }) => schema.columns.map(({ name }) => name).join();

export function migrationTests(server, isMariadb) {
  describe('migrations', () => {
    it('leave each row with the columns that it was written with', async () => {
      const { sql, started } = await database(server, 'create table t (id int primary key, a int, b int)');
      const tap = await started();
      await tap.close();
      await sql(`insert into t values (1, 1, 1); alter table t add m int after a; insert into t values (2, 2, 20, 2);
        alter table t drop a; insert into t values (3, 30, 3); alter table t add z text`);
      await tap.open();
      expect((await tap.drain()).map((change) => change.after ?? [namesIn(change), change.statement])).toEqual([
        { id: 1, a: 1, b: 1 },
        ['id,a,m,b', 'alter table t add m int after a'],
        { id: 2, a: 2, m: 20, b: 2 },
        ['id,m,b', 'alter table t drop a'],
        { id: 3, m: 30, b: 3 },
        ['id,m,b,z', 'alter table t add z text'],
      ]);
    });

    it('that keep the rows give at most a ddl', async () => {
      const { sql, started } = await database(server, TABLE);
      const tap = await started();
      await sql(`alter table t add index i (v), comment 'drop partition, add x int not null \\' rename to y';
        create table if not exists t (x int); optimize table t; create temporary table tmp (n int); drop temporary table tmp;
        create view w as select * from t; alter table t alter v set default 'x', rename index i to j; drop index j on t`);
      expect(await tap.drain()).toEqual([]);
      await sql(
        "ALTER TABLE `t` MODIFY v VARCHAR(300) NOT NULL, CHANGE e e ENUM('a', 'b'), ADD (n int DEFAULT NULL, `key` json)",
      );
      expect((await tap.drain()).map((change) => [change.op, namesIn(change)])).toEqual([['ddl', 'id,v,e,n,key']]);
      await sql(`update t set \`key\` = '[]'`);
      expect(brief(await tap.drain())).toEqual(['update 1']);
    });

    it('and other statements that change rows without logging them lead to a new backfill', async () => {
      const { sql, started } = await database(server, TABLE);
      const tap = await started();
      for (const statement of [
        'alter table t add n int not null default 7',
        "set sql_mode = ''; alter table t modify v varchar(1); alter table t modify v varchar(9); set sql_mode = default",
        'alter table t change n period int',
        'alter table t modify period tinyint',
        'alter table t rename column period to m',
        'alter table t drop m; alter table t add m int',
        'alter table t drop primary key, add primary key (id, v)',
        "create table u like t; insert into u values (5, 'u', 'a', 5); rename table t to old, u to t",
        'drop table t; create table t like old; insert into t select * from old',
        `alter table t partition by range (id) (partition a values less than (5), partition b values less than maxvalue);
         insert into t values (9, 'z', 'a', 9); alter table t truncate partition a`,
        `alter table t partition by list (id) (partition a values in (5, 9)); insert into t values (5, 'y', 'a', 5);
         alter table t reorganize partition a into (partition b values in (5))`,
        'alter table t add twice int default null default 4',
        "set binlog_format = statement; update t set v = 's'; set binlog_format = row",
        'set binlog_row_image = minimal; update t set m = 0; set binlog_row_image = full',
        'set sql_log_bin = 0; alter table t add q int default 1; set sql_log_bin = 1; update t set m = 1',
        ...(isMariadb
          ? [
              'alter table t add later int, alter later set default 5',
              'alter table .t add dotted int default 1',
              'set statement lock_wait_timeout = 9 for alter table t add r int default 2',
              `create table plain (n int) engine myisam;
               begin; update t set m = 2; savepoint s; update t set m = 3; insert into plain values (1); rollback to s; commit`,
            ]
          : []),
      ]) {
        await sql(statement);
        expect(brief(await tap.drain()), statement).toContain('truncate');
        await expectReplica(tap, sql);
      }
    });

    it('follow onRewrite', async () => {
      const { sql, started } = await database(server, TABLE);
      const tap = await started({ backfill: false });
      await sql('alter table t add n int default 7; update t set n = 8');
      await expect(tap.drain()).rejects.toMatchObject({
        kind: 'schema',
        message: expect.stringMatching(/n was added with a value.*onRewrite/s),
      });
      await tap.open({ onRewrite: 'ignore' });
      expect(brief(await tap.drain())).toEqual(['ddl', 'update 1']);
      expect(tap.warnings).toEqual([expect.stringContaining('Going on')]);
    });

    it('take up a new table under a pattern once it has a key, and let a dropped one go', async () => {
      const { sql, started } = await database(server, TABLE);
      const tap = await started({ tables: ['*', '!tmp_*'] });
      await sql(
        'create table n as select 4 as id; create table tmp_1 like t; create table _t_gho like t; insert into _t_gho select * from t',
      );
      expect(await tap.drain()).toEqual([]);
      expect(tap.warnings).toEqual([expect.stringMatching(/not captured yet.*has no key/)]);
      expect(await (await tap.open()).drain()).toEqual([]);
      await sql('alter table n add primary key (id)');
      expect(brief(await tap.drain())).toEqual(['snapshot 4']);
      await sql('insert into n values (5); drop table n');
      expect(brief(await tap.drain())).toEqual(['insert 5']);
      await sql('create table n (id int primary key); insert into n values (6)');
      expect(brief(await tap.drain())).toEqual(['truncate', 'snapshot 6']);
    });

    it('never let an excluded column through', async () => {
      const { sql, started } = await database(server, `${TABLE}; create table u like t`);
      const tap = await started({ tables: { '*': { exclude: ['V'] } } });
      await sql("update t set v = 'secret'; alter table t rename column v to w; update t set w = 'secret 2'");
      await expect(tap.drain()).rejects.toThrow(/excluded column of .*t was renamed to w/);
      await tap.open({ tables: { '*': { exclude: ['w'] }, u: { exclude: ['v'] } } });
      await tap.drain();
      expect(tap.changes.map(({ after }) => after)).toEqual(Array(3).fill({ id: 1, e: 'a' }));
      await tap.open({ tables: ['t'] });
      expect(brief(await tap.drain())).toEqual(['truncate', 'ddl', 'snapshot 1']);
    });

    it('never let it through under the name that a copy of the table gave it', async () => {
      const { sql, started } = await database(server, `${TABLE}; create table u like t`);
      const tap = await started({ tables: { '*': { exclude: ['v'] } } });
      await sql(`create table _t_gho like t; alter table _t_gho rename column v to w;
        insert into _t_gho select * from t; rename table t to _t_del, _t_gho to t`);
      await expect(tap.drain()).rejects.toThrow(/excluded column v of .*t may have become w/);
      await (await tap.open({ tables: { '*': { exclude: ['v', 'w'] } } })).drain();
      expect(tap.changes.flatMap(({ after }) => after ?? [])).toEqual(Array(2).fill({ id: 1, e: 'a' }));
    });

    if (!isMariadb) return;
    it('take up a table whose key has a period', async () => {
      const { sql, started } = await database(server, TABLE);
      const tap = await started({ tables: ['*'] });
      await sql(`create table n (id int, s date, e date, period for p (s, e), primary key (id, p without overlaps));
        insert into n values (1, '2020-01-01', '2021-01-01')`);
      expect(brief(await tap.drain())).toEqual(['snapshot 1,2021-01-01,2020-01-01']);
      await sql('delete from n');
      expect(brief(await tap.drain())).toEqual(['delete 1,2021-01-01,2020-01-01']);
    });
  });
}

export function cascadeTests(server, logsCascades) {
  const SETUP = `create table g (id int primary key, note int); insert into g values (1, 0), (2, 0), (3, 0);
    create table p (id int primary key, g int, foreign key (g) references g (id) on delete cascade on update cascade);
    create table t (id int primary key, p int, foreign key (p) references p (id) on delete set null on update cascade);
    insert into p values (1, 1), (2, 2); insert into t values (1, 1), (2, 2)`;

  it('never leaves a target behind after a foreign key has cascaded', async () => {
    const { sql, started, tap: unopened } = await database(server, SETUP);
    if (!logsCascades) await expect(unopened().inspect()).rejects.toThrow(/a delete from .*p can change.*cascades/s);
    const tap = await started(logsCascades ? {} : { cascades: 'rewrite' });
    await sql(
      'update g set note = 1; update g set id = 7 where id = 2; insert into p values (3, 3); update p set g = 3 where id = 2',
    );
    expect(await tap.drain()).toEqual([]);
    for (const statement of ['delete from g where id = 1', 'update p set id = 9 where id = 2']) {
      await sql(statement);
      expect((await tap.drain())[0].op).toBe(logsCascades ? 'update' : 'truncate');
      await expectReplica(tap, sql);
    }
  });
}
