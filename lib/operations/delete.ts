import pMap from 'p-map';
import { unique } from '../base/lists.ts';
import type { Caretaker } from '../fleet/caretaker.ts';
import { type Cluster, settingsOf } from '../fleet/config/config.ts';
import { identify } from '../fleet/identity.ts';
import type { Reach } from '../gate/stages.ts';
import { deleteJob } from '../jobs/delete/index.ts';
import type { Consents, Item, Order, Terms } from '../jobs/delete/order.ts';
import { expiry } from '../jobs/expiry/index.ts';
import { resolveKinds } from '../jobs/expiry/kinds.ts';
import { unused } from '../jobs/unused/index.ts';
import type { ApiResources } from '../kube/discovery.ts';
import { isHelmRelease } from '../kube/helm-releases.ts';
import { CRDS, isSameKind, NAMESPACES, qualifiedName, VOLUME_CLAIMS, VOLUMES } from '../kube/resources.ts';
import type { ObjectQuery } from '../kube/spelling.ts';
import { isKept } from '../model/keep.ts';
import { DELETE_JOB } from '../model/named.ts';
import { describeRef, type ObjectRef } from '../model/object-ref.ts';
import { isResolved, plannedIn, type RunReport } from '../model/report.ts';
import { type Progress, readersFor } from '../run/run.ts';
import { runSweep, type SweepResult } from '../run/sweep.ts';
import { readHistory } from '../store/history.ts';
import type { Trigger } from '../store/journal.ts';
import { readUnfinished } from '../store/unfinished.ts';
import { readBin } from '../volumes/bin.ts';
import { binMarkOf } from '../volumes/mark.ts';
import { type LookedUp, lookUp } from './look-up.ts';

/** One object as a person typed it, with the flags that came with it. */
export interface Wish {
  query: ObjectQuery;
  consents: Consents;
  /** Set if it was chosen from a sweep's findings, and so stands for no later object of that name. */
  uid?: string | undefined;
}

export interface ClusterOrder extends Order {
  cluster: Cluster;
  /** The API versions that do not answer, and whose APIServices are in the order. */
  retiredApis: string[];
}

export interface DeleteRequest {
  apply: boolean;
  /** A preview that the person has agreed to. Nothing goes that it did not show. */
  preview?: SweepResult;
  trigger: Trigger;
  signal: AbortSignal;
  progress?: Progress;
}

const ENFORCING = { name: 'command line', jobs: { [DELETE_JOB]: { mode: 'enforce' } } };
const API_SERVICE = { apiVersion: 'apiregistration.k8s.io/v1', kind: 'APIService' };

/** Binds each name to the object that has it now. Throws if a kind is unknown, so that a slip deletes nothing. */
export async function placeOrder(
  caretaker: Caretaker,
  cluster: Cluster,
  wishes: readonly Wish[],
  signal: AbortSignal,
): Promise<ClusterOrder> {
  const known = await identify(caretaker, cluster, { saves: false, signal });
  const { cluster: reader } = await readersFor(caretaker, known.cluster, signal);
  const begun = await readUnfinished(caretaker.store, { cluster: cluster.name, home: known.home, job: DELETE_JOB });
  const itemOf = async ({ query, consents, uid }: Wish): Promise<Item & Pick<LookedUp, 'found'>> => {
    const { resource, object, found } = await lookUp(reader, query);
    if (found && uid && uid !== object.uid) return { resource, object: { ...object, uid }, consents, found: undefined };
    // The object of an unfinished change may be the part that has gone.
    const earlier = found ? undefined : begun.find((change) => keyOf(change.object) === keyOf(object));
    const recordVersion = isHelmRelease(resource) ? found?.metadata.resourceVersion : undefined;
    return { resource, object: earlier?.object ?? object, recordVersion, consents, found };
  };
  const items = new Map<string, Item>();
  const named = await pMap(wishes, itemOf, { concurrency: 8 });
  for (const { found: _, ...item } of named) {
    const key = item.object.uid ?? keyOf(item.object);
    items.set(key, { ...item, consents: { ...items.get(key)?.consents, ...item.consents } });
  }
  const discovery = await reader.discover();
  const terms = termsOf(known.cluster, discovery);
  // The last look before a delete lists every kind that the run has discovered, which fails once a CRD is gone.
  const lateness = ({ resource }: Item): number => Number(isSameKind(resource, CRDS));
  return {
    cluster,
    items: [...items.values()].toSorted((a, b) => lateness(a) - lateness(b)),
    terms,
    retiredApis: retiredBy(named, discovery),
  };
}

/** Takes an order through the runner and the gate, whatever modes the configuration gives its jobs. It never throws. */
export function runOrder(caretaker: Caretaker, order: ClusterOrder, request: DeleteRequest): Promise<SweepResult> {
  const { preview, ...intention } = request;
  const reviewed = preview && plannedOf(preview);
  const items = order.items.filter(({ object }) => reviewed?.has(object.uid) ?? true);
  const focus = items.map(({ object }) => object);
  const [namespace, ...others] = unique(focus.map((object) => object.namespace));
  return runSweep(caretaker, {
    ...intention,
    cluster: { ...order.cluster, layers: [...order.cluster.layers, ENFORCING] },
    job: deleteJob({ ...order, items }),
    focus,
    retiredApis: order.retiredApis.filter((api) => focus.some((object) => apiOf(object) === api)),
    // Someone whose role covers one namespace may delete there.
    namespace: others.length === 0 ? namespace : undefined,
    review: reviewed && (({ object }) => ({ reach: reviewed.get(object.uid) ?? {} })),
  });
}

/** The volumes that a run has put in the bin, and that can be freed. */
export async function binnedBy(
  caretaker: Caretaker,
  cluster: Cluster,
  { runId, findings }: RunReport,
  signal: AbortSignal,
): Promise<string[]> {
  if (!findings.some((finding) => finding.volumesKeptUntil && isResolved(finding))) return [];
  const { entries } = await readHistory(caretaker.store, { clusters: [cluster.name], runId, signal });
  const written = entries.flatMap(({ writes }) => writes).filter(({ object }) => isSameKind(object, VOLUMES));
  const bin = await readBin((await readersFor(caretaker, cluster, signal)).cluster);
  return bin
    .map(({ volume }) => volume.metadata)
    .filter((volume) => written.some(({ object }) => object.uid === volume.uid))
    .filter((volume) => binMarkOf(volume)?.policy !== 'Retain')
    .map(({ name }) => name);
}

/** Where the two jobs that collect ordinary objects differ, the more careful one counts. */
function termsOf(cluster: Cluster, discovery: ApiResources): Terms {
  const [ofExpiry, ofUnused] = [settingsOf(expiry, cluster), settingsOf(unused, cluster)];
  return {
    namedKinds: [...resolveKinds({ ...ofExpiry, rules: [] }, discovery).namedKinds, qualifiedName(VOLUME_CLAIMS)],
    backupSecrets: ofExpiry.backupSecrets !== false && ofUnused.backupSecrets !== false,
    keepVolumesFor: ofExpiry.keepVolumesFor,
    maxBackupBytes: ofExpiry.maxBackupSize,
    protectedNamespaces: [...ofExpiry.protectedNamespaces, ...ofUnused.protectedNamespaces],
  };
}

/**
 * A dead API holds every delete, since it might hide a user. That must not hold the command which removes it. A namespace
 * still waits for it to be gone: should it answer again, its objects would go with no backup.
 */
function retiredBy(named: readonly LookedUp[], { broken }: ApiResources): string[] {
  if (named.some(({ resource }) => isSameKind(resource, NAMESPACES))) return [];
  const going = named.filter(({ found }) => found && !isKept(found));
  return broken.filter((api) => going.some(({ object }) => apiOf(object) === api));
}

/** The API version that it serves, if it is an APIService. */
function apiOf(object: ObjectRef): string | undefined {
  return isSameKind(object, API_SERVICE) ? object.name.replace(/^([^.]+)\.(.+)$/, '$2/$1') : undefined;
}

/** How far each delete that a preview planned would reach, by its object's UID. */
function plannedOf({ report, reaches }: SweepResult): Map<string | undefined, Reach> {
  return new Map(plannedIn([report]).map((finding) => [finding.object.uid, reaches.get(finding) ?? {}]));
}

function keyOf(object: ObjectRef): string {
  return `${object.apiVersion} ${describeRef(object)}`;
}
