export type { UserFunction } from './expressions/index.ts';
export type { TablesHandle, ViewHandle, ViewStatus } from './handles.ts';
export { QueryError } from './query-error.ts';
export {
  createTable,
  type DeclaredStream,
  type LiveView,
  type TableInput,
  type Tables,
  type TablesOptions,
  tables,
} from './tables.ts';
export type { QueryBuilder, TablesOf, TypedQuery } from './typed.ts';
export type { WatchEvent, WatchOptions } from './watcher.ts';
