import pMap from 'p-map';
import * as z from 'zod';
import { attempt, type CaretakerError } from '../../base/errors.ts';
import { groupBy } from '../../base/lists.ts';
import { latest } from '../../base/time.ts';
import { RECORD_SELECTOR } from '../../helm/release.ts';
import { metadataSchema, timeSchema } from '../../kube/objects.ts';
import { ifServed, type Reader, scopesCovering } from '../../kube/reader.ts';
import { type Resource, SECRETS } from '../../kube/resources.ts';
import type { Premise } from '../../model/change.ts';

export type LastDeploy =
  /** `at` is undefined if nothing was ever deployed. The premise fails after another Helm revision. */
  { at: number | undefined; premise: Premise } | { error: CaretakerError };

/** Each deploy creates one of these. Among Secrets, only Helm's records count. */
const DEPLOY_TRACES: readonly Resource[] = [
  SECRETS,
  { apiVersion: 'apps/v1', kind: 'ReplicaSet', plural: 'replicasets' },
  { apiVersion: 'apps/v1', kind: 'ControllerRevision', plural: 'controllerrevisions' },
];

const traceSchema = z.object({
  metadata: metadataSchema.extend({
    managedFields: z.array(z.object({ time: timeSchema, subresource: z.string().optional() })).default([]),
  }),
});

/** When something was last deployed in each of these namespaces. It reads only metadata. */
export async function readLastDeploys(
  cluster: Reader,
  namespaces: readonly string[],
): Promise<Map<string, LastDeploy>> {
  const wanted = new Set(namespaces);
  const scopes = scopesCovering(namespaces);
  const lists = DEPLOY_TRACES.flatMap((resource) => scopes.map((namespace) => ({ resource, namespace })));
  const reading = pMap(
    lists,
    async ({ resource, namespace: scope }) => {
      const isRecord = resource === SECRETS;
      const options = { namespace: scope, metadataOnly: true, labelSelector: isRecord ? RECORD_SELECTOR : undefined };
      const scan = cluster.scan(resource, traceSchema, options, (trace) => {
        const { namespace = '', uid } = trace.metadata;
        return wanted.has(namespace) ? { namespace, uid, at: deployedAt(resource, trace), isRecord } : undefined;
      });
      return (await ifServed(cluster, resource, scan))?.kept ?? [];
    },
    { concurrency: 3 },
  );
  const read = await attempt(reading);
  if (!read.ok) return new Map(namespaces.map((namespace) => [namespace, { error: read.error }]));

  const byNamespace = groupBy(read.value.flat(), ({ namespace }) => namespace);
  return new Map(
    namespaces.map((namespace) => {
      const traces = byNamespace.get(namespace) ?? [];
      const premise = {
        resource: SECRETS,
        namespace,
        labelSelector: RECORD_SELECTOR,
        uids: traces.filter(({ isRecord }) => isRecord).map(({ uid }) => uid),
        otherwise: 'A Helm release in it has just been deployed, so it is left alone.',
      };
      return [namespace, { at: latest(traces.map(({ at }) => at)), premise }];
    }),
  );
}

/**
 * `kubectl rollout undo` creates nothing: it gives an old ReplicaSet or ControllerRevision a new number. Scaling edits a
 * ReplicaSet too, so its edits count only once it has been reused in that way.
 */
function deployedAt({ kind }: Resource, { metadata }: z.output<typeof traceSchema>): number | undefined {
  const mayBeReused =
    kind === 'ControllerRevision' || 'deployment.kubernetes.io/revision-history' in metadata.annotations;
  const edits = mayBeReused ? metadata.managedFields.filter(({ subresource }) => !subresource) : [];
  return latest([metadata.creationTimestamp, ...edits.map(({ time }) => time)]);
}
