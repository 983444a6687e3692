import type { Server } from 'node:http';
import { createRequire } from 'node:module';
import { dirname, join } from 'node:path';
import { promisify } from 'node:util';
import { spawnNode } from '../testing/child.ts';
import type { KinesisServer } from './kinesis-server.ts';
import { listenOnLoopback } from './ports.ts';

const require = createRequire(import.meta.url);
const SHARD_LIMIT = 1000;

// Loaded on demand: the AWS SDK is slow to import, and most users of this package never need it.
const loadServer = async () => (await import('./kinesis-server.ts')).kinesisServer;

/** Starts kinesalite inside this process, on a free loopback port. */
export async function startKinesis(): Promise<KinesisServer> {
  const kinesisServer = await loadServer();
  const kinesalite: (options: Record<string, number>) => Server = require('kinesalite');
  const server = kinesalite({ createStreamMs: 0, deleteStreamMs: 0, updateStreamMs: 0, shardLimit: SHARD_LIMIT });
  // kinesalite rethrows a request's error, so a client killed in mid-request would take this process down.
  server.on('request', (request) => request.removeAllListeners('error'));
  // Sharing an event loop with busy tests, it would otherwise close idle connections just as they are reused.
  server.keepAliveTimeout = 0;
  return kinesisServer(await listenOnLoopback(server), async () => {
    server.closeAllConnections();
    await promisify(server.close).call(server);
  });
}

/** Starts kinesis-local in a child process. Unlike kinesalite it pages `ListShards` and reports child shards. */
export async function startKinesisLocal(env: Record<string, string> = {}): Promise<KinesisServer> {
  const main = require.resolve('kinesis-local');
  const child = spawnNode(['--require', require.resolve('./force-loopback.cjs'), main], {
    env: {
      KINESIS_MOCK_PLAIN_PORT: '4568',
      KINESIS_MOCK_CERT_PATH: join(dirname(main), 'server.json'),
      CREATE_STREAM_DURATION: '1ms',
      DELETE_STREAM_DURATION: '1ms',
      SPLIT_SHARD_DURATION: '1ms',
      MERGE_SHARDS_DURATION: '1ms',
      UPDATE_SHARD_COUNT_DURATION: '1ms',
      SHARD_LIMIT: String(SHARD_LIMIT),
      LOG_LEVEL: 'ERROR',
      ...env,
    },
  });
  try {
    const [kinesisServer, line] = await Promise.all([
      loadServer(),
      child.waitForLine(/^port 4568 is 127\.0\.0\.1 \d+$/),
    ]);
    return kinesisServer(Number(line.split(' ').at(-1)), async () => void (await child.kill()));
  } catch (error) {
    await child.kill();
    throw error;
  }
}
