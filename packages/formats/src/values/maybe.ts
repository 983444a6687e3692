/** A value that is at hand once its schema is cached. Messages then cost no promise. */
export type Maybe<T> = T | Promise<T>;

export const andThen = <T, U>(value: Maybe<T>, next: (value: T) => Maybe<U>): Maybe<U> =>
  value instanceof Promise ? value.then(next) : next(value);

interface Store<K, V> {
  get(key: K): V | undefined;
  set(key: K, value: V): unknown;
  delete(key: K): unknown;
}

/** Loads a value once, however many ask while it loads. A failure is not kept. */
export function loadOnce<K, T>(store: Store<K, Maybe<T>>, key: K, load: () => Promise<T>): Maybe<T> {
  const known = store.get(key);
  if (known !== undefined) return known;
  const loading = load();
  store.set(key, loading);
  loading.then(
    (value) => store.set(key, value),
    () => store.delete(key),
  );
  return loading;
}
