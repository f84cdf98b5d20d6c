import { readFileSync, writeFileSync } from 'node:fs';
import path from 'node:path';
import pMap from 'p-map';
import { describe, expect, onTestFinished, test } from 'vitest';
import { DAY, SECOND } from '../../lib/base/time.ts';
import { CONFIG_MAPS, CRDS, PODS, SECRETS, VOLUMES } from '../../lib/kube/resources.ts';
import { installCrds, minimalCrd } from '../../lib/sandbox/crds.ts';
import { HAS_CONTROLLERS, startBed } from '../support/bed.ts';
import { cli } from '../support/cli.ts';
import type { Seen } from '../support/proxy.ts';
import { storedRecords, storedText } from '../support/records.ts';
import { denyDeletes, WEBHOOK } from '../support/webhook.ts';
import { API_SERVICES, EXPIRED, ownedBy } from '../support/workloads.ts';
import { kindOf, outcomesOf, sceneOn } from '../undo/scene.ts';

const bed = await startBed({ controllers: 'all' });
const { admin, proxy } = bed;
const scene = (settings?: object, options?) => sceneOn(bed, settings, options);

const CLUSTER_ROLES = kindOf('rbac.authorization.k8s.io/v1', 'ClusterRole');
const KEPT = { annotations: { 'caretaker/keep': 'true' } };
const MEGABYTE = { data: { text: 'x'.repeat(1_000_000) }, binaryData: null };
const times = (count: number) => Array.from({ length: count }, (_, index) => index);
/** Every later sweep in this file would read them again. */
const removeLargeAfterTest = (namespace: string, count: number) =>
  onTestFinished(async () => {
    await pMap(times(count), (index) => admin.delete(CONFIG_MAPS, { namespace, name: `large-${index}` }));
  });
const isDelete = ({ method, query }: Seen) => method === 'DELETE' && !query.dryRun;

describe.runIf(HAS_CONTROLLERS)('dependents', () => {
  test.each([
    ['Secret', KEPT, { backupSecrets: true }, /would take Secret \S+\/child, which is marked caretaker\/keep/],
    ['Secret', {}, {}, /would take Secret \S+\/child, so set backupSecrets/],
    ['PersistentVolumeClaim', {}, {}, /would take PersistentVolumeClaim \S+\/child, and claims go only when asked/],
  ] as const)('a %s with %j, two owners down, holds the delete', async (kind, metadata, settings, why) => {
    const { plant, get, plan, expire, due } = await scene(settings);
    const middle = await plant('ConfigMap', 'middle', ownedBy(await plant('ConfigMap', 'owner', due)));
    await plant(kind, 'child', { ...metadata, ...ownedBy(middle) });
    for (const report of [await plan(), await expire()])
      expect(report.findings).toMatchObject([{ outcome: 'held', why: expect.stringMatching(why) }]);
    expect([await get('ConfigMap', 'owner'), await get(kind, 'child')]).not.toContain(undefined);
  });

  test('are in the plan, the backup and the restore, at any depth and across scopes', async () => {
    const { namespace, plant, get, plan, expire, restore, due } = await scene({
      kinds: ['clusterroles'],
      backupSecrets: true,
    });
    const role = await admin.create(CLUSTER_ROLES, { metadata: { name: namespace, ...due } });
    await plant('Secret', 'grandchild', ownedBy(await plant('ConfigMap', 'child', ownedBy(role))));
    expect((await plan()).findings).toMatchObject([
      { reason: expect.stringContaining('It takes 1 configmap and 1 secret with it.'), dependents: { count: 2 } },
    ]);
    const { runId } = await expire();
    await expect.poll(() => get('Secret', 'grandchild')).toBeUndefined();

    expect((await restore(runId)).status).toBe('complete');
    const [owner, child] = [await admin.get(CLUSTER_ROLES, role.metadata), await get('ConfigMap', 'child')];
    expect(child?.metadata).toMatchObject(ownedBy(owner!));
    expect((await get('Secret', 'grandchild'))?.metadata).toMatchObject(ownedBy(child!));
  });

  test('in a protected namespace hold the delete of an owner outside it', async () => {
    const { namespace, plant, due } = await scene();
    const { expire } = await scene({
      kinds: ['clusterroles'],
      protectedNamespaces: [namespace],
      rules: [{ name: 'due', kinds: ['*'], labelSelector: `due=${namespace}`, ttl: '1ms' }],
    });
    await plant(
      'ConfigMap',
      'child',
      ownedBy(await admin.create(CLUSTER_ROLES, { metadata: { name: namespace, ...due } })),
    );
    expect((await expire()).findings).toMatchObject([
      { outcome: 'held', why: expect.stringContaining('is protected') },
    ]);
  });

  test("a CRD's resources go and come back with it, once it is established", async () => {
    const gadgets = kindOf('undo.example.com/v1', 'Gadget');
    const { namespace, expire, restore, due } = await scene({ kinds: ['customresourcedefinitions'] });
    const crd = minimalCrd(gadgets);
    await installCrds(admin, [{ ...crd, metadata: { ...crd.metadata, ...due } }]);
    const metadata = { namespace, name: 'one' };
    await admin.create(gadgets, { metadata, spec: { size: 3 } });
    const { runId, findings } = await expire();
    expect(findings).toMatchObject([{ dependents: { objects: [{ kind: 'Gadget', name: 'one' }] } }]);
    await expect.poll(() => admin.get(CRDS, crd.metadata)).toBeUndefined();
    expect((await restore(runId)).status).toBe('complete');
    expect(await admin.get(gadgets, metadata)).toMatchObject({ spec: { size: 3 } });
  });

  test('are searched for only when something is due, with one list of each kind', async () => {
    const { plant, expire, due } = await scene();
    const listsOfPods = () => proxy.requests.filter((request) => request.path.endsWith('/pods'));
    await expire();
    expect(listsOfPods()).toEqual([]);
    for (const index of times(5)) await plant('ConfigMap', `due-${index}`, due);
    await expire();
    // The second is the search for users.
    expect(listsOfPods().map(({ headers }) => headers.accept)).toEqual([
      expect.stringContaining('PartialObjectMetadataList'),
      'application/json',
    ]);
  });

  test.each([500, 403])('a list that fails with %i, though the roles allow it, holds the delete', async (status) => {
    const { plant, get, expire, due } = await scene();
    await plant('ConfigMap', 'owner', due);
    proxy.intercept((request) => (request.path.endsWith('/leases') ? { status } : undefined));
    expect(await expire()).toMatchObject({ status: 'partial', findings: [{ outcome: 'held' }] });
    expect(await get('ConfigMap', 'owner')).toBeDefined();
  });
});

describe.runIf(HAS_CONTROLLERS)('the last check of a namespace', () => {
  /** Runs `act` whenever a part of a backup has been stored. */
  function afterBackup({ store }, act: () => Promise<unknown>) {
    const write = store.write.bind(store);
    store.write = async (container, ...rest) => {
      const result = await write(container, ...rest);
      if (container === 'backups') await act();
      return result;
    };
  }

  test('sees a kept object that was created after the backup', async () => {
    const { caretaker, plant, doom, expire, isThere } = await scene();
    await doom();
    afterBackup(caretaker, () => plant('ConfigMap', 'late', KEPT));
    expect((await expire()).findings).toMatchObject([{ outcome: 'held', heldBy: 'keep' }]);
    expect([await isThere(), await caretaker.store.list('backups', '')]).toEqual([true, []]);
  });

  test('is made again if the process stops for 70 s before the delete', async () => {
    let stopped = 0;
    const { caretaker, plant, doom, expire, isThere } = await scene({}, { clock: () => Date.now() + stopped });
    await doom();
    const { store } = caretaker;
    const write = store.write.bind(store);
    store.write = async (container, ...rest) => {
      if (container === 'journal' && !stopped) {
        await plant('ConfigMap', 'late', KEPT);
        stopped = 70 * SECOND;
      }
      return write(container, ...rest);
    };
    expect((await expire()).findings).toMatchObject([{ outcome: 'held', heldBy: 'keep' }]);
    expect(await isThere()).toBe(true);
  });

  test('backs up what is new or edited, and is not held by pod status or a Lease', async () => {
    const { namespace, caretaker, plant, doom, expire } = await scene();
    const lease = { metadata: { namespace, name: 'leader' } };
    const leases = kindOf('coordination.k8s.io/v1', 'Lease');
    await admin.create(leases, lease);
    const pod = await plant('Pod', 'busy');
    const edited = await plant('ConfigMap', 'edited', {}, { immutable: false });
    await doom();
    let round = 0;
    afterBackup(caretaker, async () => {
      await admin.patch(leases, lease.metadata, { spec: { leaseTransitions: ++round } });
      await admin.patch(PODS, pod.metadata, { status: { message: `round ${round}` } }, 'status');
      if (round > 1) return;
      await plant('ConfigMap', 'new');
      await admin.patch(CONFIG_MAPS, edited.metadata, { data: { text: 'second edition' } });
    });
    expect((await expire()).findings).toMatchObject([{ outcome: 'terminating' }]);
    expect(await storedText(caretaker.store, 'backups')).toMatch(/"name":"new"[^]*second edition/);
  });

  test('holds it while objects are still being created', async () => {
    const { caretaker, plant, doom, expire, isThere } = await scene();
    await doom();
    let created = 0;
    afterBackup(caretaker, () => plant('ConfigMap', `stream-${created++}`));
    expect((await expire()).findings).toMatchObject([
      { outcome: 'held', why: expect.stringContaining('still being created') },
    ]);
    expect(await isThere()).toBe(true);
  });
});

describe.runIf(HAS_CONTROLLERS)('backups', () => {
  test("a bound claim's plan says that its data cannot come back, where no disk is kept", async () => {
    const { namespace, plant, get, plan, due } = await scene({ kinds: ['pvc'], keepVolumesFor: '0s' });
    await admin.create(VOLUMES, {
      metadata: { name: namespace },
      spec: {
        capacity: { storage: '1Gi' },
        accessModes: ['ReadWriteOnce'],
        persistentVolumeReclaimPolicy: 'Delete',
        csi: { driver: 'disk.example.com', volumeHandle: 'disk-1' },
        claimRef: { namespace, name: 'data' },
      },
    });
    await plant('PersistentVolumeClaim', 'data', due);
    await expect.poll(() => get('PersistentVolumeClaim', 'data')).toMatchObject({ status: { phase: 'Bound' } });
    expect((await plan()).findings).toMatchObject([
      {
        outcome: 'planned',
        irreversible: true,
        reason: expect.stringMatching(/is erased at once, and no restore brings it back/),
      },
    ]);
  });

  test('a namespace over the limit is held, once, and the rest of the run goes on', async () => {
    const { namespace, caretaker, plant, doom, expire, due, isThere } = await scene({ maxBackupSize: '2Mi' });
    removeLargeAfterTest(namespace, 3);
    for (const index of times(3)) await plant('ConfigMap', `large-${index}`, {}, MEGABYTE);
    await doom();
    await admin.create(CONFIG_MAPS, { metadata: { namespace: 'default', name: 'small', ...due } });
    const { findings } = await expire();
    expect(outcomesOf({ findings })).toEqual({ 'ConfigMap/small': 'done', [`Namespace/${namespace}`]: 'held' });
    expect(findings.find(({ why }) => why)?.why).toContain('over the limit of 2 MiB. Raise maxBackupSize');
    expect([await isThere(), (await storedRecords(caretaker.store, 'backups')).length]).toEqual([true, 1]);
    proxy.reset();
    expect((await expire()).findings).toMatchObject([{ outcome: 'held' }]);
    expect(proxy.requests.filter(({ reply }) => reply && reply.length > 1_000_000)).toEqual([]);
  });

  test('large objects are read in small pages, stored compressed in bounded parts, and come back', async () => {
    const { namespace, caretaker, plant, expireNamespace, restore } = await scene();
    removeLargeAfterTest(namespace, 20);
    await pMap(times(20), (index) => plant('ConfigMap', `large-${index}`, {}, MEGABYTE), { concurrency: 4 });
    const runId = await expireNamespace();
    const pages = proxy.requests.filter((request) => request.path.endsWith(`${namespace}/configmaps`));
    expect(Math.max(...pages.map(({ reply }) => reply!.length))).toBeLessThan(10_000_000);
    const keys = await caretaker.store.list('backups', '');
    const sizes = keys.map((key) => readFileSync(path.join(caretaker.store.location, 'backups', key)).length);
    expect([keys.length > 3, Math.max(...sizes) < 100_000]).toEqual([true, true]);
    expect((await restore(runId)).status).toBe('complete');
    expect(await admin.names(CONFIG_MAPS, { namespace })).toContain('large-19');
  });

  test.each([
    ['one changed byte in a backup', 'backups', (data: Buffer) => data.with(40, data[40]! ^ 1), 4, /is damaged/],
    ['a backup that is cut short', 'backups', (data: Buffer) => data.subarray(0, -5), 4, /is damaged/],
    [
      'one changed byte in the journal',
      'journal',
      (data: Buffer) => String(data).replace('item-', 'iten-'),
      4,
      /Line 1 .* is damaged/,
    ],
    [
      "intents cut at a line's end",
      'journal',
      (data: Buffer) => String(data).split('\n', 2).join('\n'),
      2,
      /has 2 of its 5 lines/,
    ],
  ] as const)('%s is named, and the rest comes back', async (_, container, damage, intact, error) => {
    const { namespace, caretaker, plant, expire, restore, due } = await scene();
    for (const index of times(5)) await plant('ConfigMap', `item-${index}`, due);
    const { runId } = await expire();
    const key = (await caretaker.store.list(container, '')).find((each) => !each.includes('outcomes'));
    const file = path.join(caretaker.store.location, container, key!);
    writeFileSync(file, damage(readFileSync(file)));
    expect(await restore(runId)).toMatchObject({ status: 'partial', errors: [expect.stringMatching(error)] });
    expect(await admin.names(CONFIG_MAPS, { namespace, labelSelector: 'due' })).toHaveLength(intact);
  });
});

describe.runIf(HAS_CONTROLLERS)('a webhook that denies deletes', () => {
  test('costs one backup of a namespace, not one on every run', async () => {
    const { namespace, caretaker, doom, expire } = await scene();
    let isDenied = true;
    await denyDeletes(bed, namespace, () => (isDenied ? 'ask first' : undefined));
    await doom();
    for (const _ of times(3))
      expect((await expire()).findings).toMatchObject([{ outcome: 'failed', why: expect.stringContaining(WEBHOOK) }]);
    expect(await storedRecords(caretaker.store, 'backups')).toHaveLength(1);
    isDenied = false;
    expect((await expire()).findings).toMatchObject([{ outcome: 'terminating' }]);
  });

  test('starves no other delete', async () => {
    const guarded = await scene();
    const { namespace, plant, expire, due } = await scene();
    for (const index of times(12)) await guarded.plant('ConfigMap', `denied-${index}`, due);
    await pMap(times(30), (index) => plant('ConfigMap', `due-${index}`, due));
    await denyDeletes(bed, guarded.namespace, () => 'ask first');
    await expire();
    await expire();
    expect(await admin.names(CONFIG_MAPS, { namespace, labelSelector: 'due' })).toEqual([]);
  });

  test('is named, but its words about a Secret are kept nowhere', async () => {
    const { namespace, caretaker, plant, expire, due } = await scene({ kinds: ['secrets'], backupSecrets: false });
    await plant('Secret', 'key', due);
    await denyDeletes(bed, namespace, ({ data }) => `it holds ${atob(data?.password ?? '')}`);
    const reports = [await expire(), await expire()];
    expect(reports).toMatchObject(times(2).map(() => ({ findings: [{ why: expect.stringContaining(WEBHOOK) }] })));
    const everything =
      JSON.stringify([reports, caretaker.logged]) + (await storedText(caretaker.store, 'journal', 'state', 'backups'));
    expect(everything).not.toContain('canary-value');
    expect(await admin.names(SECRETS, { namespace })).toEqual(['key']);
  });
});

describe.runIf(HAS_CONTROLLERS)('a wrong clock', () => {
  const shifted = (by: number) => ({
    nodeArgs: ['--import', `data:text/javascript,const now = Date.now; Date.now = () => now() + ${by};`],
  });

  test('writes nothing, is named, and neither ends nor shortens a pause', async () => {
    const { plant, get, jobs } = await scene();
    const young = await plant('ConfigMap', 'young', { annotations: { 'caretaker/ttl': '12h' } });
    const config = ['--config', bed.configFile(jobs)];
    const pauses = async () => (await cli(['status', '-o', 'json', ...config])).json().pauses;
    await cli(['pause', '--until', '6h', '--reason', 'incident', ...config]);

    const { status, stderr } = await cli(['sweep', 'expiry', '--apply', ...config], shifted(DAY));
    expect([status, stderr]).toEqual([1, expect.stringContaining("clock is 1d ahead of the API server's")]);
    expect([proxy.requests.filter(isDelete), await get('ConfigMap', 'young')]).toEqual([[], expect.anything()]);

    await cli(['pause', '--job', 'node-health', ...config], shifted(DAY));
    await cli(['pause', '--job', 'teardown', '--until', '1h', ...config], shifted(-DAY));
    expect(await pauses()).toMatchObject([{ reason: 'incident' }, { job: 'node-health' }, { job: 'teardown' }]);
    await admin.delete(CONFIG_MAPS, young.metadata);
  });
});

// Last, since the namespace controller stalls while an API does not answer.
test.runIf(HAS_CONTROLLERS)(
  'a dead aggregated API holds a rule and a namespace, and a marker leaves its dependents',
  async () => {
    const { plant, doom, plan, expire, due, isThere } = await scene();
    const metadata = { name: 'v1.metrics.example.com' };
    const spec = { group: 'metrics.example.com', version: 'v1', groupPriorityMinimum: 1, versionPriority: 1 };
    await admin.create(API_SERVICES, { metadata, spec: { ...spec, service: { namespace: 'default', name: 'gone' } } });
    onTestFinished(() => admin.delete(API_SERVICES, metadata));
    const probe = await plant('ConfigMap', 'probe', due);
    await expect.poll(plan).toMatchObject({ findings: [{ why: expect.stringContaining('metrics.example.com/v1') }] });

    await admin.patch(CONFIG_MAPS, probe.metadata, { metadata: { annotations: EXPIRED } });
    expect((await expire()).findings).toMatchObject([
      { outcome: 'terminating', unchecked: ['metrics.example.com/v1'] },
    ]);
    await doom();
    expect([(await expire()).findings[0]?.outcome, await isThere()]).toEqual(['held', true]);
  },
);
