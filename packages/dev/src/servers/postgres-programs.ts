export async function postgresBinDir(): Promise<string> {
  return process.env.TAILRACE_POSTGRES_BIN ?? '/usr/lib/postgresql/15/bin';
}
