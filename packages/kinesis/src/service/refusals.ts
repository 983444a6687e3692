/** Refusals that go on for this long, with no pause as long, are worth a warning. */
const PERSISTENT_MS = 5000;
const WARNING_INTERVAL_MS = 60_000;

/** Returns a function to call with each refusal. `warn` is told how long they have lasted, such as `7 s`. */
export function whenPersistent(warn: (duration: string, refusal: Error) => void): (refusal: Error) => void {
  let since = 0;
  let last = -Infinity;
  let warned = -Infinity;
  return (refusal) => {
    const now = performance.now();
    if (now - last > PERSISTENT_MS) since = now;
    last = now;
    if (now - since < PERSISTENT_MS || now - warned < WARNING_INTERVAL_MS) return;
    warned = now;
    warn(`${Math.round((now - since) / 1000)} s`, refusal);
  };
}
