import pMap from 'p-map';
import * as z from 'zod';
import { attempt, type CaretakerError } from '../base/errors.ts';
import { groupBy, unique } from '../base/lists.ts';
import type { ApiResources, ServedResource } from '../kube/discovery.ts';
import { type Reader, scopesCovering } from '../kube/reader.ts';
import { groupOf, qualifiedName } from '../kube/resources.ts';
import { isCustom } from '../model/contents.ts';
import { type ObjectRef, refOf } from '../model/object-ref.ts';
import { ANY, type Reference } from './reference.ts';

export interface Absences {
  /** The references whose target is known not to exist, each with that target. */
  missing: Map<Reference, ObjectRef>;
  /** Why each kind could not be read, by its name. References to it are not among the missing. */
  unread: Map<string, CaretakerError>;
}

const keySchema = z.object({ metadata: z.object({ name: z.string(), namespace: z.string().optional() }) });

/** Looks for the targets afresh, so one that was made while its referrer was being read is found. It only lists. */
export async function findMissing(reader: Reader, references: readonly Reference[]): Promise<Absences> {
  const discovery = await reader.discover();
  const absences: Absences = { missing: new Map(), unread: new Map() };
  const search = async (sameKind: Reference[]): Promise<void> => {
    const resource = sameKind[0] && kindOf(discovery, sameKind[0]);
    if (!resource) {
      // A group that does not answer may serve it.
      for (const reference of discovery.broken.length > 0 ? [] : sameKind)
        absences.missing.set(reference, namedBy(reference));
      return;
    }
    const named = sameKind.filter(({ namespace }) => !resource.namespaced || namespace !== ANY);
    const absent = await attempt(absentAmong(reader, resource, named));
    if (!absent.ok) absences.unread.set(qualifiedName(resource), absent.error);
    for (const reference of absent.ok ? absent.value : [])
      absences.missing.set(reference, namedBy(reference, resource));
  };
  const named = references.filter(({ kind, name }) => kind !== ANY && name !== undefined);
  await pMap(groupBy(named, ({ kind, apiVersion }) => `${apiVersion} ${kind}`).values(), search, { concurrency: 4 });
  return absences;
}

/** The kind that a reference means. Few give a group, and an autoscaler's may be one that the kind has left. */
export function kindOf(
  { resources }: ApiResources,
  { kind, apiVersion }: Pick<Reference, 'kind' | 'apiVersion'>,
): ServedResource | undefined {
  const named = resources.filter((resource) => resource.kind === kind);
  const inGroup = named.find((resource) => apiVersion !== undefined && groupOf(resource) === groupOf({ apiVersion }));
  return inGroup ?? named.find((resource) => !isCustom(resource)) ?? named[0];
}

export function namedBy(
  { apiVersion = '', kind, namespace, name = '' }: Reference,
  resource?: ServedResource,
): ObjectRef {
  const isScoped = namespace !== ANY && (resource?.namespaced ?? true);
  return refOf(resource ?? { apiVersion, kind }, { metadata: { namespace: isScoped ? namespace : undefined, name } });
}

async function absentAmong(reader: Reader, resource: ServedResource, references: Reference[]): Promise<Reference[]> {
  const scopeOf = ({ namespace }: Reference): string | undefined => (resource.namespaced ? namespace : undefined);
  const wanted = groupBy(references, (reference) => `${scopeOf(reference)}/${reference.name}`);
  for (const namespace of scopesCovering(unique(references.map(scopeOf)))) {
    await reader.scan(resource, keySchema, { namespace, metadataOnly: true }, ({ metadata }) => {
      wanted.delete(`${metadata.namespace}/${metadata.name}`);
    });
  }
  return [...wanted.values()].flat();
}
