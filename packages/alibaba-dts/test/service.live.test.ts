import { describe } from 'vitest';
import { postgres, service } from './support/service.ts';

// A broker takes seconds to start, so these suites share one. Most of their time is waiting, so they overlap.
describe.skipIf(!service || !postgres)('on a broker set up as the service is', { timeout: 120_000 }, () => {
  describe.concurrent('side by side', () => {
    describe('kills', () => import('./suites/kills.ts'));
    describe('groups', () => import('./suites/groups.ts'));
    describe('starts', () => import('./suites/starts.ts'));
    describe('cluster switches', () => import('./suites/switches.ts'));
    describe('transactions', () => import('./suites/transactions.ts'));
    describe('a SQL target', () => import('./suites/target.ts'));
    describe('the guide', () => import('./suites/guide.ts'));
  });
  describe('conformance', () => import('./suites/conformance.ts'));
});
