import type { SecureContextOptions } from 'node:tls';
import { z } from 'zod';

export interface RegistryOptions {
  /** `https://host:8081`, perhaps with a path, and with `user:password@` in place of `auth`. */
  readonly url: string;
  /** A token function is called for each request, so it can renew the token. */
  readonly auth?:
    | { readonly username: string; readonly password: string }
    | { readonly token: string | (() => string | Promise<string>) }
    | undefined;
  /** More headers for each request. */
  readonly headers?: Readonly<Record<string, string>> | undefined;
  /** Node's TLS options, such as `ca`, `cert` and `key`. */
  readonly ssl?: SecureContextOptions | undefined;
  /** Milliseconds that one request may take. Default 10,000. */
  readonly timeout?: number | undefined;
  /** With `false`, writing only looks schemas up, and stops at one that is not registered. Default `true`. */
  readonly register?: boolean | undefined;
  /** Schemas are registered under `<topic>-value` and `-key` (default), their full name, or `<topic>-<full name>`. */
  readonly subjects?: 'topic' | 'record' | 'topic-record' | undefined;
}

function isRegistryUrl(text: string): boolean {
  try {
    const { protocol, username, password, search, hash } = new URL(text);
    decodeURIComponent(username + password);
    return /^https?:$/.test(protocol) && search + hash === '';
  } catch {
    return false;
  }
}

// A slash in a password makes the rest of it a path, which errors would show.
const url = z
  .string()
  .trim()
  .refine(
    (text) => isRegistryUrl(text) && !new URL(text).pathname.includes('@'),
    'expected an http or https URL with no query, and any password in it percent-encoded',
  );

const tokenFunction = z.custom<() => string | Promise<string>>((value) => typeof value === 'function');
const headerValue = z.string().regex(/^[\t -~]*$/, 'expected printable ASCII');

export const registryOptions = z.preprocess(
  (value) => (typeof value === 'string' ? { url: value } : value),
  z.strictObject({
    url,
    auth: z
      .union(
        [
          z.strictObject({ username: z.string(), password: z.string() }),
          z.strictObject({ token: z.union([z.string().min(1), tokenFunction]) }),
        ],
        'expected { username, password } or { token }',
      )
      .optional(),
    headers: z.record(z.string().regex(/^[\w-]+$/), headerValue).default({}),
    ssl: z.custom<SecureContextOptions>((value) => typeof value === 'object' && value !== null).optional(),
    timeout: z.int32().positive().default(10_000),
    register: z.boolean().default(true),
    subjects: z.enum(['topic', 'record', 'topic-record']).default('topic'),
  }),
);

export type RegistrySettings = z.output<typeof registryOptions>;
