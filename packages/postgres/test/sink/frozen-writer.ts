// Copies `items`, and stops itself with SIGSTOP in the middle of its first transaction that has rows.
import { pipeline } from '@tailrace/core';
import { postgresSink, postgresSource } from '@tailrace/postgres';

const [source, url] = process.argv.slice(2);
const sink = postgresSink({ url, freezeTimeout: 1000 });
let frozen = false;

const freezing = {
  ...sink,
  async open(context) {
    const writer = await sink.open(context);
    const write = writer.write.bind(writer);
    writer.write = async (...args) => {
      await write(...args);
      if (frozen) return;
      frozen = true;
      process.stdout.write('freezing\n', () => process.kill(process.pid, 'SIGSTOP'));
      await new Promise((resolve) => process.once('SIGCONT', resolve));
    };
    return writer;
  },
};

await pipeline('frozen', ({ read, write }) => ({
  copy: read('db', postgresSource({ url: source, tables: ['public.items'] })).pipe(write(freezing)),
}))
  .run()
  .catch((error) => console.log(`ended as ${error.kind}`));
