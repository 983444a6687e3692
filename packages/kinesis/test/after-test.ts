import { AsyncLocalStorage } from 'node:async_hooks';
import { aroundEach } from 'vitest';

const current = new AsyncLocalStorage();
aroundEach((runTest, context) => current.run(context, runTest));

/** Like `onTestFinished`, which cannot tell concurrent tests apart. */
export const afterTest = (cleanUp) => current.getStore().onTestFinished(cleanUp);
