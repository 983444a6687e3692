import type { ConnectionOptions as TlsOptions } from 'node:tls';
import { z } from 'zod';

export type AddressShape = {
  readonly url: z.ZodString;
  readonly ssl: z.ZodOptional<z.ZodCustom<boolean | TlsOptions, boolean | TlsOptions>>;
};

/** The options `url` and `ssl`. `form` is a model URL, and `faultOf` says what is wrong with a given one. */
export const addressShape = (form: string, faultOf: (url: string) => string | undefined): AddressShape => ({
  url: z
    .string({ error: `is missing; expected ${form}` })
    .trim()
    .superRefine((url, context) => {
      const fault = faultOf(url);
      if (fault) context.addIssue({ code: 'custom', message: fault });
    }),
  ssl: z
    .custom<boolean | TlsOptions>(
      (ssl) => typeof ssl === 'boolean' || (typeof ssl === 'object' && ssl !== null),
      "must be true, false or Node's TLS options",
    )
    .optional(),
});
