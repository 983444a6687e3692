import { connectMysql, queryMysql, waitFor } from '@tailrace/dev';
import { mysqlSource } from '@tailrace/mysql';
import { describe, expect, it, onTestFinished } from 'vitest';
import { connect, disconnect, serverOf } from '../../src/connection/index.ts';
import { brief, database } from './rig.ts';

const TABLE = 'create table t (id int primary key)';
const LOST = { kind: 'position', remedy: expect.stringMatching(/reset the pipeline/i) };

const as = (url, user) => url.replace(/\/\/.*@/, `//${user}:p%40ss@`);

export function purgeTest(server) {
  it('stops with the remedy when the log has been purged', async () => {
    const { sql, started } = await database(server, TABLE);
    const tap = await started();
    await tap.close();
    await sql('insert into t values (1); flush binary logs');
    // The server keeps a file until the last reader of it has gone.
    await waitFor('the purge', async () => {
      await sql('flush binary logs');
      await sql('purge binary logs to ?', [(await sql('show binary logs')).at(-1).Log_name]);
      return (await sql('show binary logs')).length === 1;
    });
    await expect(tap.open()).rejects.toMatchObject({
      ...LOST,
      message: expect.stringContaining('no longer has the binary log'),
    });
  });
}

export function setupTests(server, isMariadb) {
  describe('setting up', () => {
    it('reports every problem at once, and needs no more than it asks for', async () => {
      const { sql, tap, url, name } = await database(
        server,
        `${TABLE}; create table bare (n int); create view w as select 1; create table _tailrace_x (n int);
         create user few identified by 'p@ss'`,
      );
      await sql(`grant select on ${name}.* to few;
        set global binlog_format = mixed, global binlog_row_image = minimal, global binlog_row_metadata = minimal`);
      const tables = { t: { exclude: ['id', 'typo'] }, bare: {}, w: {}, nowhere: {}, _tailrace_x: {} };
      const error = await tap({ url: as(url, 'few'), tables })
        .inspect()
        .catch((refusal) => refusal);
      await sql('set global binlog_format = row, global binlog_row_image = full, global binlog_row_metadata = full');
      expect(error.kind).toBe('config');
      expect(error.message.split('\n').slice(1)).toEqual(
        [
          /binlog_format is MIXED/,
          /binlog_row_image is MINIMAL/,
          /binlog_row_metadata is MINIMAL, and must be FULL. Run SET/,
          /lacks REPLICATION SLAVE, .*Run GRANT/,
          /w is a view/,
          /nowhere does not exist/,
          /bookkeeping/,
          /"typo"/,
          /id, which is part of the key/,
          /bare has no key/,
        ].map((pattern) => expect.stringMatching(pattern)),
      );
      await sql(`${/GRANT .*`/.exec(error.message)[0]}; insert into t values (1)`);
      const reader = await tap({ url: as(url, 'few') }).open();
      expect(brief(await reader.drain())).toEqual(['snapshot 1']);
    });

    it('knows which writes would come back', async () => {
      const { tap, url, name } = await database(server, TABLE);
      const connection = await connect({ url: url.replace('127.0.0.1', 'localhost') }, { applicationName: 'test' });
      const { system } = await serverOf(connection);
      await disconnect(connection);
      const { captures } = await tap({ tables: ['*', '!copy'] }).inspect();
      const names = ['t', 'planned', 'copy', '_tailrace_checkpoints'].map((table) => `${name}.${table}`);
      expect([...names, 'other.t'].map((resource) => captures({ system, name: resource }))).toEqual([
        true,
        true,
        false,
        false,
        false,
      ]);
      expect(captures({ system: 'elsewhere', name: names[0] })).toBe(false);
    });

    it('verifies the server when the url asks, and never shows the password', async () => {
      const { tap, url } = await database(server, TABLE);
      const verified = `?ssl-mode=VERIFY_IDENTITY&ssl-ca=${server.caFile}`;
      const outcome = (address) =>
        tap({ url: address })
          .inspect()
          .then(
            () => 'ok',
            ({ kind, message }) => `${kind} ${message}`,
          );
      expect(await outcome(url + verified)).toBe('ok');
      expect(await outcome(url.replace('127.0.0.1', 'localhost') + verified)).toMatch(/^config .*ssl-ca/s);
      expect(await outcome(`${url}?sslmode=verify-full`)).toMatch(/^config .*ssl-ca/s);
      expect(await outcome(as(url, 'admin'))).toMatch(/^auth (?!.*p@ss)/s);
      expect(() => mysqlSource({ url: `${url}?useSSL=true`, tables: ['t'] })).toThrow(/unknown parameter/);
    });

    if (isMariadb) {
      it('refuses a server of the same id that has the GTIDs in another file', async () => {
        const { sql, started } = await database(server, TABLE);
        const tap = await started();
        await sql('flush binary logs');
        const ours = structuredClone(tap.positions);
        tap.positions.binlog.cursor.created -= 60;
        await expect(tap.open()).rejects.toMatchObject(LOST);
        tap.positions = ours;
        expect(await (await tap.open()).drain()).toEqual([]);
      });
    }

    it('stops when the log ends before the checkpoint, as after a crash that lost its end', async () => {
      const { started } = await database(server, TABLE);
      const tap = await started();
      tap.positions.binlog.cursor.offset += 1000;
      await expect(tap.open()).rejects.toMatchObject({ ...LOST, message: expect.stringContaining('cut short') });
    });

    purgeTest(server);

    it('goes on after the server restarts, and stops once its log is reset', async () => {
      const { url, started } = await database(server, TABLE);
      const tap = await started();
      // MySQL takes ten seconds to shut down while its log is being read.
      await (isMariadb ? server.restart() : server.crash().then(server.start));
      await expect(tap.drain()).rejects.toMatchObject({ kind: 'transient' });
      if (!isMariadb) {
        const plain = tap.open({ url: `${url}?ssl-mode=disabled` });
        await expect(plain).rejects.toMatchObject({
          kind: 'config',
          remedy: expect.stringContaining('server-public-key-path'),
        });
      }
      await tap.open({ url });
      await queryMysql(url, 'insert into t values (1)');
      expect(brief(await tap.drain())).toEqual(['insert 1']);
      await tap.close();
      const reset = isMariadb ? 'reset master' : 'reset binary logs and gtids';
      await waitFor('the reset', () =>
        queryMysql(url, reset).then(
          () => true,
          () => false,
        ),
      );
      await expect(tap.open()).rejects.toMatchObject(LOST);
    });
  });
}

/** Leaves `replica` as a server of its own again. */
export function failoverTest(server, replica, isMariadb) {
  it('goes on from a promoted replica, and refuses a server that lacks its transactions', async () => {
    const [{ gtids }] = await queryMysql(
      server.url,
      `select @@global.${isMariadb ? 'gtid_binlog_pos' : 'gtid_executed'} as gtids`,
    );
    const { sql, started, url } = await database(server, TABLE);
    const tap = await started();
    await sql('insert into t values (1)');
    await tap.drain();
    await sql('update t set id = 2');
    const [promoted, { password }] = [url.replace(server.url, replica.url), new URL(url)];
    await expect(tap.open({ url: replica.url })).rejects.toMatchObject({ kind: 'position' });

    const admin = await connectMysql(replica.url);
    onTestFinished(() => admin.destroy());
    const source = `_host = '127.0.0.1', _port = ${server.port}, _user = 'admin', _password = '${password}'`;
    await admin.query(
      isMariadb
        ? `set global gtid_slave_pos = '${gtids}'; change master to ${source.replace(/\b_/g, 'master_')}, master_use_gtid = slave_pos; start slave`
        : `set global gtid_purged = '${gtids}'; change replication source to ${source.replace(/\b_/g, 'source_')}, source_ssl = 1, source_auto_position = 1; start replica`,
    );
    await waitFor('the replica', () =>
      queryMysql(promoted, 'select 1 from t where id = 2').then(
        ({ length }) => length > 0,
        () => false,
      ),
    );
    await admin.query('stop replica; reset replica all');
    await queryMysql(promoted, 'delete from t');
    await tap.open({ url: promoted });
    await tap.drain();
    expect(brief(tap.changes)).toEqual(['insert 1', 'update 2', 'delete 2']);
    const versions = tap.changes.map(({ version }) => version);
    expect(versions).toEqual(versions.toSorted());
  });
}
