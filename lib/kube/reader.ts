import type * as z from 'zod';
import type { SchemaFor } from './api-types.ts';
import type { ApiResources } from './discovery.ts';
import { isFailure } from './errors.ts';
import { type KubeObject, objectSchema } from './objects.ts';
import { isSameKind, type ObjectKey, type Resource } from './resources.ts';

export interface GetOptions {
  metadataOnly?: boolean;
  /** For a backup: an integer that is too large for a number becomes a bigint. */
  exact?: boolean;
}

export interface ListOptions extends GetOptions {
  namespace?: string;
  labelSelector?: string;
  fieldSelector?: string;
  /** Reads the server's cache (`resourceVersion=0`), which may be stale and may ignore paging. Never act on it. */
  cached?: boolean;
  /** Fails with `too-large` when one page is over this. */
  maxBytes?: number;
  pageSize?: number;
  /** For objects that may be very large. Later pages are sized by what the first one held. */
  firstPageSize?: number;
}

/** For a long scan of whole objects. Small pages are dropped sooner, which keeps peak memory low. */
export const SMALL_PAGES: ListOptions = { pageSize: 200 };

const MOST_NAMESPACES_APART = 5;

/** Past a few namespaces, one list of the whole cluster is cheaper than one in each. */
export function isCheaperClusterWide(namespaces: number): boolean {
  return namespaces > MOST_NAMESPACES_APART;
}

/** Where to list, to cover these namespaces. Undefined is the whole cluster. */
export function scopesCovering<Name>(namespaces: readonly Name[]): readonly (Name | undefined)[] {
  return isCheaperClusterWide(namespaces.length) ? [undefined] : namespaces;
}

export interface LogOptions {
  container: string;
  tailLines?: number;
  sinceTime?: string;
  limitBytes?: number;
}

export interface Scan<T> {
  kept: T[];
  scanned: number;
}

/** A cluster, read-only, for the length of one run. Missing evidence is an error, never an empty answer. */
export interface Reader {
  /** Lists page by page and holds only what `keep` returns. `keep` must be pure, since a list may start again. */
  scan<T, Kept, Model, Input>(
    resource: Resource<Model>,
    schema: SchemaFor<Model, T, Input>,
    options: ListOptions,
    keep: (item: T) => Kept | undefined,
  ): Promise<Scan<Kept>>;
  list<T, Model, Input>(
    resource: Resource<Model>,
    schema: SchemaFor<Model, T, Input>,
    options?: ListOptions,
  ): Promise<T[]>;
  listMetadata(resource: Resource, options?: ListOptions): Promise<KubeObject[]>;
  /** Lists a page at a time, for a caller that must wait between pages. Unlike `scan`, it cannot start again. */
  pages<T>(resource: Resource, schema: z.ZodType<T>, options: ListOptions): AsyncGenerator<T[]>;
  /** Undefined only when this very object is known not to exist. */
  get<T, Model, Input>(
    resource: Resource<Model>,
    key: ObjectKey,
    schema: SchemaFor<Model, T, Input>,
    options?: GetOptions,
  ): Promise<T | undefined>;
  getMetadata(resource: Resource, key: ObjectKey): Promise<KubeObject | undefined>;
  /** A container's log, each line led by the kubelet's timestamp. The text must not enter a report. */
  log(pod: ObjectKey, options: LogOptions): Promise<Buffer>;
  /** The kinds that the cluster serves, read once per reader. */
  discover(): Promise<ApiResources>;
}

/** The shorthands, for a reader that supplies `scan` and `get`. */
export abstract class BaseReader implements Reader {
  abstract scan<T, Kept>(
    resource: Resource,
    schema: z.ZodType<T>,
    options: ListOptions,
    keep: (item: T) => Kept | undefined,
  ): Promise<Scan<Kept>>;
  abstract get<T>(
    resource: Resource,
    key: ObjectKey,
    schema: z.ZodType<T>,
    options?: GetOptions,
  ): Promise<T | undefined>;
  abstract log(pod: ObjectKey, options: LogOptions): Promise<Buffer>;
  abstract discover(): Promise<ApiResources>;

  async list<T>(resource: Resource, schema: z.ZodType<T>, options: ListOptions = {}): Promise<T[]> {
    return (await this.scan(resource, schema, options, (item) => item)).kept;
  }

  async *pages<T>(resource: Resource, schema: z.ZodType<T>, options: ListOptions): AsyncGenerator<T[]> {
    yield await this.list(resource, schema, options);
  }

  listMetadata(resource: Resource, options: ListOptions = {}): Promise<KubeObject[]> {
    return this.list(resource, objectSchema, { ...options, metadataOnly: true });
  }

  getMetadata(resource: Resource, key: ObjectKey): Promise<KubeObject | undefined> {
    return this.get(resource, key, objectSchema, { metadataOnly: true });
  }
}

/** Undefined if the cluster lacks the kind. A bare 404 could be a proxy's, so discovery must agree. */
export async function ifServed<T>(reader: Reader, resource: Resource, reading: Promise<T>): Promise<T | undefined> {
  try {
    return await reading;
  } catch (error) {
    if (!isFailure(error, 'unknown-kind')) throw error;
    const { resources, broken } = await reader.discover();
    if (resources.some((served) => isSameKind(served, resource)) || broken.includes(resource.apiVersion)) throw error;
    return undefined;
  }
}
