import { isSameKind, PODS, SERVICES } from '../kube/resources.ts';
import { isCustom } from '../model/contents.ts';
import { describeRef } from '../model/object-ref.ts';
import { isEphemeral } from '../volumes/volume.ts';
import { addressOf, type Item } from './catalog.ts';
import { claimPrefixOf, holdsState, isClaim } from './makers.ts';

export interface Skip {
  verdict: 'skipped' | 'lost';
  reason: string;
}

const MADE_BY: Readonly<Record<string, readonly string[]>> = {
  CronJob: ['Job'],
  DaemonSet: ['Pod', 'ControllerRevision'],
  Deployment: ['ReplicaSet'],
  Endpoints: ['EndpointSlice'],
  Job: ['Pod'],
  Pod: ['ResourceClaim'],
  ReplicaSet: ['Pod'],
  ReplicationController: ['Pod'],
  Service: ['Endpoints', 'EndpointSlice'],
  StatefulSet: ['Pod', 'ControllerRevision'],
};

/** The items that are not created again, and why. */
export function skipsAmong(items: readonly Item[]): Map<Item, Skip> {
  const ownerUids = new Set<string | undefined>(items.flatMap(({ owners }) => owners.map(({ uid }) => uid)));
  const byUid = new Map(items.filter(({ object }) => ownerUids.has(object.uid)).map((item) => [item.object.uid, item]));
  const services = new Map(
    items.filter(({ trait }) => trait === 'selecting-service').map((item) => [addressOf(item.object), item]),
  );
  // Endpoints have no owner, but those of a Service with a selector are the Service's all the same.
  const controllerOf = ({ object, owners }: Item): Item | undefined =>
    byUid.get(owners.find(({ controller }) => controller)?.uid ?? '') ??
    (object.kind === 'Endpoints' ? services.get(addressOf({ ...object, ...SERVICES })) : undefined);

  // A claim that someone deleted stays in use, with its data, for as long as a pod has it mounted.
  const inUse = new Set(
    items.flatMap(({ trait, needs, claimPrefixes }) => (trait ? [] : [...needs, ...claimPrefixes])),
  );
  const isWanted = (item: Item): boolean =>
    isClaim(item) && (items.length === 1 || inUse.has(addressOf(item.object)) || inUse.has(claimPrefixOf(item.object)));

  const skips = new Map<Item, Skip>();
  for (const item of items) {
    const reason = reasonToSkip(item, controllerOf(item), isWanted(item));
    if (!item.whole)
      skips.set(item, { verdict: 'lost', reason: 'Only its metadata was kept, so it cannot come back.' });
    else if (reason) skips.set(item, { verdict: 'skipped', reason });
  }
  return skips;
}

function reasonToSkip(item: Item, controller: Item | undefined, isWanted: boolean): string | undefined {
  const { object, trait, owners, deletion } = item;
  // An owner would take it for a new pod, and count it.
  if (trait === 'finished-pod' && owners.length > 0) return 'It had finished, and its owner needs it no more.';
  if (trait === 'finished-pod' && deletion.subject !== object.uid)
    return 'It had finished, and went only as part of another delete.';
  if (trait === 'terminating' && !isWanted) return 'It was already being deleted.';
  if (object.kind === 'ConfigMap' && object.name === 'kube-root-ca.crt') return 'The cluster makes it again by itself.';
  if (isClaim(item) && isEphemeral(object.name, item.owners)) return 'It was the scratch space of a pod.';
  if (!controller?.whole || !remakes(controller, item)) return undefined;
  return `It is left to its controller, ${describeRef(controller.object)}.`;
}

/** Any object can be named as a controller. A running pod or a custom controller may make anything. */
function remakes({ resource, trait, owners }: Item, item: Item): boolean {
  const { object } = item;
  const isRunningPod = isSameKind(resource, PODS) && trait !== 'finished-pod';
  // No controller can make a password or a disk's contents again. But what belonged to one replica, such as a leader's
  // lock, would be left with no owner, since that pod does not come back.
  if (holdsState(item)) return isRunningPod && !isClaim(item) && owners.some(({ controller }) => controller);
  if (isRunningPod) return true;
  return isCustom(resource) || (MADE_BY[resource.kind]?.includes(object.kind) ?? false);
}
