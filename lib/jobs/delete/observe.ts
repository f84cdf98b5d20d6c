import pMap from 'p-map';
import { attempt, type CaretakerError } from '../../base/errors.ts';
import { ContentsReader } from '../../helm/contents.ts';
import { findRelease } from '../../helm/release.ts';
import { planUninstall, type Uninstall } from '../../helm/uninstall.ts';
import { isHelmRelease } from '../../kube/helm-releases.ts';
import type { KubeObject } from '../../kube/objects.ts';
import type { Reader } from '../../kube/reader.ts';
import { CRDS, isSameKind, NAMESPACES, qualifiedName, VOLUMES } from '../../kube/resources.ts';
import type { Content } from '../../model/contents.ts';
import type { ObserveContext } from '../../model/job.ts';
import type { JobSettings } from '../../model/settings.ts';
import { planFreeing } from '../../volumes/bin.ts';
import { type Item, type Order, policyOf, usersOf } from './order.ts';

/** An object that is there, with what its kind makes necessary to know. */
export interface Present {
  found: KubeObject;
  /** The namespace that it is in. */
  home?: KubeObject;
  uninstall?: Uninstall;
  /** For a volume in the bin. */
  freeing?: Awaited<ReturnType<typeof planFreeing>>;
  /** For a CRD: its resources, less those that are named too. */
  resources?: Content[];
}

type Reading = Present | { absence: 'deleted' | 'replaced' | 'redeployed' | 'unknown' } | { error: CaretakerError };
export type Sighting = Item & Reading;

export async function observe(
  { items, terms }: Order,
  { cluster, now, restorableAmong }: ObserveContext<JobSettings>,
): Promise<Sighting[]> {
  const named = new Set(items.map(({ object }) => object.uid));
  const releases = new ContentsReader(cluster);

  const readRelease = async ({ object: { namespace = '', name }, consents }: Item): Promise<Present | undefined> => {
    const release = await findRelease(cluster, { namespace, name });
    if (!release) return undefined;
    const { withVolumes = false, skipHooks = false } = consents;
    const options = { policy: policyOf(terms), withVolumes, skipHooks, users: usersOf(consents) };
    const uninstall = await planUninstall(releases, release, { ...options, isByRule: false, isNamed: true });
    return { found: release, uninstall };
  };

  const readObject = async ({ resource, object }: Item): Promise<Present | undefined> => {
    const found = await cluster.getMetadata(resource, object);
    if (!found) return undefined;
    if (isSameKind(resource, VOLUMES)) return { found, freeing: await planFreeing(cluster, object.name, now) };
    if (!isSameKind(resource, CRDS)) return { found };
    const resources = await resourcesOf(cluster, object.name);
    return { found, resources: resources.filter(({ metadata }) => !named.has(metadata.uid)) };
  };

  const read = async (item: Item): Promise<Reading> => {
    const { namespace, uid } = item.object;
    const present = await (isHelmRelease(item.resource) ? readRelease(item) : readObject(item));
    if (!present) return { absence: 'unknown' };
    if (present.found.metadata.uid !== uid) return { absence: 'replaced' };
    if (item.recordVersion && present.found.metadata.resourceVersion !== item.recordVersion)
      return { absence: 'redeployed' };
    return { ...present, home: namespace ? await cluster.getMetadata(NAMESPACES, { name: namespace }) : undefined };
  };

  const sight = async (item: Item): Promise<Sighting> => {
    const reading = await attempt(read(item));
    return { ...item, ...(reading.ok ? reading.value : { error: reading.error }) };
  };
  const sightings = await pMap(items, sight, { concurrency: 8 });
  const absent = sightings.filter((each) => 'absence' in each && each.absence === 'unknown');
  const deleted = new Set(await restorableAmong(absent.map(({ object }) => object)));
  return sightings.map((each) => (deleted.has(each.object) ? { ...each, absence: 'deleted' } : each));
}

/** The gate holds a CRD whose kind is not served, since it cannot tell what would go. */
async function resourcesOf(cluster: Reader, definition: string): Promise<Content[]> {
  const resource = (await cluster.discover()).resources.find((served) => qualifiedName(served) === definition);
  return resource ? (await cluster.listMetadata(resource)).map((object) => ({ ...object, resource })) : [];
}
