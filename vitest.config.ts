import { availableParallelism } from 'node:os';
import { defineConfig } from 'vitest/config';

const LIVE = 'packages/*/test/**/*.live.test.ts';

export default defineConfig({
  ssr: { resolve: { conditions: ['tailrace-source', 'node'] } },
  test: {
    projects: [
      { extends: true, test: { name: 'live', include: [LIVE] } },
      // Files without servers share their imports, which would otherwise take longer than their tests.
      {
        extends: true,
        test: { name: 'unit', include: ['packages/*/test/**/*.test.ts'], exclude: [LIVE], isolate: false },
      },
    ],
    testTimeout: 60_000,
    hookTimeout: 120_000,
    // One more than there are cores, since tests often wait on servers.
    maxWorkers: availableParallelism() + 1,
    env: {
      AWS_ACCESS_KEY_ID: 'test',
      AWS_SECRET_ACCESS_KEY: 'test',
      AWS_REGION: 'us-east-1',
      AWS_EC2_METADATA_DISABLED: 'true',
      AWS_SDK_JS_NODE_VERSION_SUPPORT_WARNING_DISABLED: 'true',
      // A client that a test forgot to point at an emulator reaches a closed loopback port, never AWS.
      AWS_ENDPOINT_URL: 'http://127.0.0.1:1',
    },
  },
});
