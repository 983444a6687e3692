export type { TencentDtsOptions } from './options.ts';
export { tencentDtsSource } from './source.ts';
