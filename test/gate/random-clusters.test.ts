import fc from 'fast-check';
import { expect, test } from 'vitest';
import { DAY, isoTime } from '../../lib/base/time.ts';
import { isTerminating } from '../../lib/kube/objects.ts';
import { HAS_CONTROLLERS, startBed, sweep } from '../support/bed.ts';
import { storedRecords } from '../support/records.ts';
import { grantOnly } from '../support/roles.ts';
import { EXPIRED, ownedBy, sample, SAMPLES, WIDGET_CRD } from '../support/workloads.ts';

const bed = await startBed({ controllers: true, crds: [WIDGET_CRD], fewKinds: true });
const { admin } = bed;

const KINDS = ['ConfigMap', 'Secret', 'Widget', 'Pod'] as const;
const PLURALS = KINDS.map((kind) => SAMPLES[kind].resource.plural);
const SIZE = 9;
const rarely = fc.nat(7).map((number) => number === 0);
const some = (most: number) => fc.uniqueArray(fc.nat(SIZE - 1), { maxLength: most });

const anObject = fc.record({
  kind: fc.constantFrom(...KINDS),
  due: fc.constantFrom('rule', 'rule', 'marker', 'never'),
  isKept: rarely,
  isExtended: rarely,
  /** Only those that come before it count, so that owners form no cycle. */
  owners: some(2),
  uses: some(2),
});
const aCluster = fc.record({
  objects: fc.array(anObject, { minLength: SIZE, maxLength: SIZE }),
  hidden: fc.constantFrom(undefined, undefined, ...PLURALS),
  undeletable: fc.constantFrom(undefined, undefined, undefined, ...PLURALS),
  ruleKinds: fc.subarray(PLURALS, { minLength: 2 }),
  readSecrets: fc.constantFrom(true, true, false),
});
type World = ReturnType<typeof aCluster.generate>['value'];

let serial = 0;
const nameOf = (index: number) => `item-${index}`;

/** Gives each object's UID. Only pods and custom resources use others, and only ConfigMaps and Secrets are used. */
async function plant(namespace: string, { objects }: World) {
  await admin.createNamespace(namespace);
  const created: Awaited<ReturnType<typeof admin.create>>[] = [];
  for (const [index, { kind, due, isKept, isExtended, owners }] of objects.entries()) {
    const volumes = usedBy(objects, index).map((used) => ({
      name: `volume-${used}`,
      ...(objects[used]!.kind === 'Secret'
        ? { secret: { secretName: nameOf(used) } }
        : { configMap: { name: nameOf(used) } }),
    }));
    const metadata = {
      namespace,
      name: nameOf(index),
      labels: { due, ...(isKept && { 'caretaker/keep': 'true' }) },
      annotations: {
        ...(due === 'marker' && EXPIRED),
        ...(isExtended && { 'caretaker/keep-until': isoTime(Date.now() + DAY) }),
      },
      ownerReferences: owners
        .filter((owner) => owner < index)
        .flatMap((owner) => ownedBy(created[owner]!, false).ownerReferences),
    };
    const fields = kind === 'Pod' || kind === 'Widget' ? { spec: { ...SAMPLES.Pod.fields.spec, volumes } } : {};
    created.push(await admin.create(...sample(kind, metadata, fields)));
  }
  await admin.create(...sample('ConfigMap', { namespace, name: 'garbage', annotations: EXPIRED }));
  await admin.create(...sample('ConfigMap', { namespace, name: 'old-garbage', labels: { due: 'rule' } }));
  return created.map(({ metadata }) => metadata.uid);
}

function usedBy(objects: World['objects'], index: number): number[] {
  const { kind, uses } = objects[index]!;
  return kind === 'Pod' || kind === 'Widget'
    ? uses.filter((used) => ['ConfigMap', 'Secret'].includes(objects[used]!.kind))
    : [];
}

/** The names that are left once the garbage collector has nothing more to do. */
async function survivorsIn(namespace: string) {
  const list = async () =>
    (await Promise.all(KINDS.map((kind) => admin.reader.listMetadata(SAMPLES[kind].resource, { namespace })))).flat();
  let objects = await list();
  const isSettled = async () => {
    objects = await list();
    const uids = new Set(objects.map(({ metadata }) => metadata.uid));
    return objects.every(
      (each) => !isTerminating(each) && each.metadata.ownerReferences.every(({ uid }) => uids.has(uid)),
    );
  };
  await expect.poll(isSettled).toBe(true);
  return new Set(objects.map(({ metadata }) => metadata.name));
}

test.runIf(HAS_CONTROLLERS)(
  'nothing that is in use, kept or without a backup goes, and plain garbage does',
  async () => {
    const listable = (await admin.reader.discover()).resources.map(({ plural }) => plural);
    const seen = { deleted: 0, spared: 0 };
    const check = async (world: World) => {
      const { objects, hidden, undeletable, ruleKinds, readSecrets } = world;
      const namespace = `random-${++serial}`;
      const uids = await plant(namespace, world);
      const verbsOn = (plural: string) => [
        'get',
        ...(plural === hidden ? [] : ['list']),
        ...(plural === undeletable ? [] : ['delete']),
      ];
      await grantOnly(bed, Object.fromEntries(listable.map((plural) => [plural, verbsOn(plural)])));
      const rules = [
        {
          name: 'old',
          kinds: ruleKinds,
          namespaces: [namespace],
          labelSelector: 'due=rule',
          ttl: '1ms',
          confirmFor: '0s',
        },
      ];
      const caretaker = bed.caretaker(
        { expiry: { mode: 'enforce', kinds: PLURALS, rules, backupSecrets: true } },
        { unprivileged: true },
      );
      const cluster = { ...caretaker.clusters[0]!, readSecrets };
      const { errors } = await sweep(caretaker, 'expiry', { cluster, namespace });

      const left = await survivorsIn(namespace);
      const backups = await storedRecords(caretaker.store, 'backups');
      const saved = new Set(
        backups.flatMap(({ target, contents }) => [target, ...contents]).map(({ object }) => object.metadata.uid),
      );
      const isGone = (index: number) => !left.has(nameOf(index));
      // A marker is somebody's word on that very object, and takes its dependents whoever uses them.
      const isMarked = (index: number): boolean =>
        objects[index]!.due === 'marker' || objects[index]!.owners.some((owner) => owner < index && isMarked(owner));
      for (const [index, { isKept, isExtended, due }] of objects.entries()) {
        if (due !== 'never') seen[isGone(index) ? 'deleted' : 'spared']++;
        if (!isGone(index)) continue;
        const isInUse =
          !isMarked(index) && objects.some((_, user) => !isGone(user) && usedBy(objects, user).includes(index));
        const lost = { isKept, isExtended, isInUse, isUnsaved: !saved.has(uids[index]) };
        expect(lost, nameOf(index)).toEqual({ isKept: false, isExtended: false, isInUse: false, isUnsaved: false });
      }
      const canCollect = hidden !== 'configmaps' && undeletable !== 'configmaps';
      const canProveUnused = canCollect && ruleKinds.includes('configmaps') && hidden === undefined;
      expect({ garbage: left.has('garbage'), old: left.has('old-garbage') }, errors.join('\n')).toEqual({
        garbage: !canCollect,
        old: !canProveUnused,
      });
    };
    await fc.assert(fc.asyncProperty(aCluster, check), { numRuns: 15, endOnFailure: true });
    expect(Math.min(seen.deleted, seen.spared)).toBeGreaterThan(10);
  },
);
