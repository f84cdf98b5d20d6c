import * as z from 'zod';
import { NEVER_ABORTED } from '../base/time.ts';
import type { Connection, Request } from '../kube/connection.ts';
import { decodeReply } from '../kube/decode.ts';
import { isFailure } from '../kube/errors.ts';
import { type WholeObject, wholeObjectSchema } from '../kube/objects.ts';
import { ApiReader } from '../kube/api-reader.ts';
import type { Fields } from '../kube/api-types.ts';
import type { ListOptions, Reader } from '../kube/reader.ts';
import { describeTarget, NAMESPACES, type ObjectKey, pathOf, type Resource } from '../kube/resources.ts';

/** An object to create. That of a built-in kind has only fields of its model; that of a custom kind may have any. */
export type Manifest<Model = unknown> = {
  metadata: { namespace?: string; name: string };
  status?: object;
} & (unknown extends Model ? { metadata: Record<string, unknown>; [field: string]: unknown } : Fields<Model>);

/** All that a fixture needs, so that it can fill a cluster or a set of manifests. */
export type Planter = Pick<Admin, 'reader' | 'create' | 'createNamespace' | 'patch' | 'get' | 'delete' | 'destroy'>;

const FIELD_MANAGER = 'sandbox';

/** Plays everyone but the caretaker in a sandbox: users, kubelets and controllers. It has no gate. */
export class Admin {
  constructor(readonly connection: Connection) {}

  /** A new one each time, since a reader remembers the kinds that it first discovered, and an admin changes them. */
  get reader(): Reader {
    return new ApiReader(this.connection, NEVER_ABORTED);
  }

  /** Creates the object, and then gives it its status, which a create ignores. */
  async create<Model>(resource: Resource<Model>, object: NoInfer<Manifest<Model>>): Promise<WholeObject> {
    const { status, ...manifest }: { metadata: ObjectKey; status?: object } = object;
    const { apiVersion, kind } = resource;
    const created = await this.send(wholeObjectSchema, {
      what: `create ${describeTarget(resource, manifest.metadata)}`,
      method: 'POST',
      path: pathOf(resource, { namespace: manifest.metadata.namespace }),
      body: { apiVersion, kind, ...manifest },
    });
    return status ? this.patch<unknown>(resource, manifest.metadata, { status }, 'status') : created;
  }

  async createNamespace(name: string, metadata: object = {}): Promise<WholeObject> {
    return this.create(NAMESPACES, { metadata: { ...metadata, name } });
  }

  /** A merge patch. */
  patch<Model>(
    resource: Resource<Model>,
    key: ObjectKey,
    body: object & NoInfer<Fields<Model>>,
    subresource?: 'status',
  ): Promise<WholeObject> {
    return this.send(wholeObjectSchema, {
      what: `patch ${describeTarget(resource, key)}`,
      method: 'PATCH',
      path: pathOf(resource, key, subresource),
      contentType: 'application/merge-patch+json',
      body,
    });
  }

  get(resource: Resource, key: ObjectKey): Promise<WholeObject | undefined> {
    return this.reader.get(resource, key, wholeObjectSchema);
  }

  async names(resource: Resource, options?: ListOptions): Promise<string[]> {
    return (await this.reader.listMetadata(resource, options)).map(({ metadata }) => metadata.name);
  }

  /** An ordinary delete, which finalizers and grace periods can hold. One that is already gone is no error. */
  async delete(resource: Resource, key: ObjectKey, options: { gracePeriodSeconds?: number } = {}): Promise<void> {
    const request = { what: `delete ${describeTarget(resource, key)}`, path: pathOf(resource, key) };
    const body = { propagationPolicy: 'Background', ...options };
    await this.send(z.unknown(), { ...request, method: 'DELETE', body }).catch(ignoreNotFound);
  }

  /** Removes the object at once, whatever holds it. */
  async destroy(resource: Resource, key: ObjectKey): Promise<void> {
    await this.patch(resource, key, { metadata: { finalizers: null } }).catch(ignoreNotFound);
    await this.delete(resource, key, { gracePeriodSeconds: 0 });
  }

  async send<T>(schema: z.ZodType<T>, request: Omit<Request, 'signal'>): Promise<T> {
    const query = { fieldManager: FIELD_MANAGER, ...request.query };
    return decodeReply(request.what, await this.connection.send({ ...request, query, signal: NEVER_ABORTED }), schema);
  }
}

function ignoreNotFound(error: unknown): void {
  if (!isFailure(error, 'not-found')) throw error;
}
