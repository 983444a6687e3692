import type { LogFields, Logger } from '../contracts/context.ts';
import { toJsonText } from '../model/json-text.ts';

/** One line for each event on standard error, which leaves standard output to the program. */
export function defaultLogger(pipeline: string): Logger {
  const printer =
    (level: string) =>
    (message: string, fields?: LogFields): void => {
      const details = fields ? ` ${toJsonText(fields)}` : '';
      process.stderr.write(`${new Date().toISOString()} ${level} [${pipeline}] ${message}${details}\n`);
    };
  return { debug: () => {}, info: printer('info'), warn: printer('warn'), error: printer('error') };
}
