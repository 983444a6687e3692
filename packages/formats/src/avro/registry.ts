import { LRUCache } from 'lru-cache';
import { isMembers, type Members } from '../values/carriers.ts';
import { quoted, refuse } from '../values/faults.ts';
import { loadOnce, type Maybe } from '../values/maybe.ts';
import { RegistryHttp, type Reply } from './registry-http.ts';
import type { RegistrySettings } from './registry-options.ts';

/** A schema's number, or its GUID. */
export type SchemaId = number | string;

export interface Subject {
  readonly topic: string;
  readonly part: 'key' | 'value';
  /** The schema's full name, if it has one. */
  readonly name: string | undefined;
}

const SUBJECT_NOT_FOUND = 40401;
const SCHEMA_NOT_FOUND = 40403;
const MAX_REFERENCES = 200;
const CACHED_SCHEMAS = 10_000;

/** A client for the Confluent Schema Registry's API. `Reader` is what its user makes of a fetched schema. */
export class Registry<Reader extends object> {
  readonly #http: RegistryHttp;
  readonly #settings: RegistrySettings;
  readonly #prepare: (schemas: readonly string[]) => Reader;
  // An id never changes its meaning, so entries do not expire.
  readonly #readers = new LRUCache<SchemaId, Maybe<Reader>>({ max: CACHED_SCHEMAS });

  /** `prepare` gets the schemas that one refers to, in the order of their use, and then the schema itself. */
  constructor(settings: RegistrySettings, prepare: (schemas: readonly string[]) => Reader) {
    this.#http = new RegistryHttp(settings);
    this.#settings = settings;
    this.#prepare = prepare;
  }

  readerFor(id: SchemaId): Maybe<Reader> {
    return loadOnce<SchemaId, Reader>(this.#readers, id, async () => this.#prepare(await this.#fetch(id)));
  }

  /** Registers a schema, or with `register: false` looks it up. */
  async idOf(schema: string, of: Subject): Promise<number> {
    const subject = this.#subjectName(of);
    const path = `/subjects/${encodeURIComponent(subject)}`;
    const reply = await this.#http.send(this.#settings.register ? `${path}/versions` : path, { schema });
    const { status, body } = reply;
    if (status === 200 && Number.isInteger(body.id)) return body.id as number;
    if (status === 409 || status === 422) {
      throw this.#http.fault(
        'schema',
        `refused a schema for subject ${quoted(subject)}: ${String(body.message).slice(0, 500)}`,
        "Make the schema compatible with the subject's earlier ones, or change the subject's compatibility level.",
      );
    }
    if (body.error_code !== SUBJECT_NOT_FOUND && body.error_code !== SCHEMA_NOT_FOUND) {
      throw this.#http.unexpected(reply, `give a schema's id under subject ${quoted(subject)}`);
    }
    const remedy = 'Register it, or leave out register: false.';
    throw this.#http.fault('schema', `does not have this schema under subject ${quoted(subject)}`, remedy);
  }

  #subjectName({ topic, part, name }: Subject): string {
    const { subjects } = this.#settings;
    if (subjects === 'topic') return `${topic}-${part}`;
    if (name) return subjects === 'record' ? name : `${topic}-${name}`;
    throw this.#http.fault('config', `needs a subject, but the ${part}'s schema has no name`, "Use subjects: 'topic'.");
  }

  async #fetch(id: SchemaId): Promise<string[]> {
    const reply = await this.#http.send(`/schemas/${typeof id === 'number' ? 'ids' : 'guids'}/${id}`);
    // Only the registry's own word blames the message. Any other 404 comes from a wrong address.
    if (reply.status === 404 && reply.body.error_code === SCHEMA_NOT_FOUND) {
      const remedy = 'Check that this is the registry that the producer uses.';
      throw this.#http.fault('record', `has no schema ${id}, which the message names`, remedy);
    }
    return this.#withReferences(reply, `schema ${id}`, new Set());
  }

  async #withReferences(reply: Reply, what: string, seen: Set<string>): Promise<string[]> {
    const { schema, schemaType = 'AVRO', references } = reply.body;
    if (reply.status !== 200 || typeof schema !== 'string') throw this.#http.unexpected(reply, `give ${what}`);
    if (schemaType !== 'AVRO') refuse(`its ${what} is of type ${quoted(String(schemaType))}, not Avro`);

    const schemas: string[] = [];
    const used: Members[] = Array.isArray(references) ? references.filter(isMembers) : [];
    for (const { subject, version } of used) {
      const path = `/subjects/${encodeURIComponent(String(subject))}/versions/${Number(version)}?deleted=true`;
      if (seen.has(path)) continue;
      if (seen.add(path).size > MAX_REFERENCES) refuse(`its schema refers to more than ${MAX_REFERENCES} others`);
      const name = `version ${Number(version)} of subject ${quoted(String(subject))}`;
      schemas.push(...(await this.#withReferences(await this.#http.send(path), name, seen)));
    }
    return [...schemas, schema];
  }
}
