export type { CollectionOptions, ColumnOption, FieldType, MongodbSourceOptions } from './options.ts';
export { mongodbSource } from './source.ts';
