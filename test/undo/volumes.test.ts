import { randomUUID } from 'node:crypto';
import { existsSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import path from 'node:path';
import { describe, expect, test, vi } from 'vitest';
import { DAY, HOUR } from '../../lib/base/time.ts';
import { NAMESPACES, SECRETS, STATEFUL_SETS, VOLUME_CLAIMS, VOLUMES } from '../../lib/kube/resources.ts';
import { refOf } from '../../lib/model/object-ref.ts';
import { extend } from '../../lib/operations/extend.ts';
import { restore } from '../../lib/operations/restore.ts';
import { findBackups, type Selection } from '../../lib/restore/find-backups.ts';
import { HOST_PATH_PROVISIONER, STORAGE_CONTROLLERS } from '../../lib/sandbox/control-plane.ts';
import {
  CLAIM,
  DATABASE,
  DATABASE_CRD,
  DATABASES,
  diskOf,
  PASSWORD,
  plantDatabase,
  STORAGE_CLASSES,
} from '../../lib/sandbox/fixtures/database.ts';
import { afterFile } from '../support/after-file.ts';
import { HAS_CONTROLLERS, startBed, sweep } from '../support/bed.ts';
import { isWrite, type Seen } from '../support/proxy.ts';
import { storedRecords } from '../support/records.ts';
import { startCsiStandIn } from './csi-stand-in.ts';
import { kindOf, outcomesOf } from './scene.ts';

const bed = await startBed({ controllers: true, crds: [DATABASE_CRD] });
const { admin, proxy } = bed;
if (HAS_CONTROLLERS) bed.plane.addControllers(STORAGE_CONTROLLERS);
await startCsiStandIn(bed, 'csi');
await admin.create(STORAGE_CLASSES, { metadata: { name: 'host' }, provisioner: HOST_PATH_PROVISIONER });
await admin.create(STORAGE_CLASSES, {
  metadata: { name: 'retained' },
  provisioner: HOST_PATH_PROVISIONER,
  reclaimPolicy: 'Retain',
});

const folders: string[] = [];
afterFile(() => folders.forEach((folder) => rmSync(folder, { recursive: true, force: true })));
let serial = 0;

// In a helper that concurrent tests share, expect.poll cannot tell which test it belongs to.
const eventually = (check: () => Promise<void>) => vi.waitFor(check, { timeout: 60_000, interval: 100 });

/** A namespace with a database that has written to its disk, and a store of its own. */
async function database(storageClassName = 'csi', settings: object = {}) {
  const namespace = `db-${++serial}`;
  const secret = randomUUID();
  await admin.createNamespace(namespace);
  await plantDatabase(admin, namespace, { storageClassName, password: secret, ownsClaim: true });
  const claimKey = { namespace, name: CLAIM };
  const claim = async () => Object(await admin.get(VOLUME_CLAIMS, claimKey));
  await eventually(async () =>
    expect(await claim()).toMatchObject({ status: { phase: 'Bound' }, metadata: { ownerReferences: [{}] } }),
  );
  const { volume: volumeName, folder } = (await diskOf(admin, namespace))!;
  folders.push(folder);
  writeFileSync(path.join(folder, 'rows'), secret);

  const rule = { name: 'due', kinds: ['ns', 'sts'], labelSelector: `due=${namespace}`, ttl: '1ms', withVolumes: true };
  const jobs = {
    expiry: { mode: 'enforce', kinds: ['ns'], backupSecrets: true, confirmFor: '0s', rules: [rule], ...settings },
  };
  const caretaker = bed.caretaker(jobs);
  const later = (wait: number) => ({ ...caretaker, clock: () => Date.now() + wait });
  const volume = async () => Object(await admin.get(VOLUMES, { name: volumeName }));
  const volumeRef = refOf(VOLUMES, await volume());
  const due = { metadata: { labels: { due: namespace } } };
  const doom = () => admin.patch(STATEFUL_SETS, { namespace, name: DATABASE }, due);
  const expire = () => sweep(caretaker, 'expiry');
  const untilClaimIsGone = async () => {
    await eventually(async () => expect(await admin.get(VOLUME_CLAIMS, claimKey)).toBeUndefined());
    await eventually(async () => expect((await volume()).status?.phase).not.toBe('Bound'));
  };

  return {
    namespace,
    volumeName,
    caretaker,
    jobs,
    claim,
    volume,
    doom,
    expire,
    untilClaimIsGone,
    hasData: () => existsSync(folder) && readFileSync(path.join(folder, 'rows'), 'utf8') === secret,
    password: Buffer.from(secret).toString('base64'),
    /** Deletes the StatefulSet, which takes its claim along, and spares the wait for the namespace controller. */
    async expireDatabase() {
      await doom();
      const report = await expire();
      await untilClaimIsGone();
      return report;
    },
    async expireNamespace() {
      await admin.patch(NAMESPACES, { name: namespace }, due);
      const report = await expire();
      await eventually(async () => expect(await admin.get(NAMESPACES, { name: namespace })).toBeUndefined());
      await untilClaimIsGone();
      return report;
    },
    /** An enforcing sweep from another store, that much later, which judges only this volume. */
    async sweepBin(wait: number, more: object = {}) {
      const other = { ...bed.caretaker({ expiry: { mode: 'enforce', ...more } }), clock: later(wait).clock };
      return (await sweep(other, 'expiry', { focus: [volumeRef] })).findings[0];
    },
    async restore({ wait = 0, apply = true, selection = { since: 0 } as Selection } = {}) {
      const found = await findBackups(caretaker.store, { name: 'test' }, selection);
      return restore(later(wait), { cluster: caretaker.clusters[0]!, found, apply, trigger: { kind: 'cli' } });
    },
  };
}

type Database = Awaited<ReturnType<typeof database>>;

async function expectWhole(db: Database, policy = 'Delete') {
  await eventually(async () =>
    expect(await db.claim()).toMatchObject({ spec: { volumeName: db.volumeName }, status: { phase: 'Bound' } }),
  );
  const [{ metadata, spec }, claim] = [await db.volume(), await db.claim()];
  expect(spec).toMatchObject({ persistentVolumeReclaimPolicy: policy, claimRef: { uid: claim.metadata.uid } });
  expect(JSON.stringify([metadata.labels, metadata.annotations])).not.toContain('caretaker/bin');
  const owner = await admin.get(STATEFUL_SETS, { namespace: db.namespace, name: DATABASE });
  expect(claim.metadata.ownerReferences).toMatchObject([{ uid: owner?.metadata.uid }]);
  expect(JSON.stringify(claim.metadata.managedFields)).not.toContain('caretaker-restore');
  expect(db.hasData()).toBe(true);
}

async function expectErased(db: Database) {
  await eventually(async () => expect(await admin.get(VOLUMES, { name: db.volumeName })).toBeUndefined());
  expect(db.hasData()).toBe(false);
}

const isVolumePatch = (request: Seen) => isWrite(request) && request.path.includes('/persistentvolumes/');

describe.runIf(HAS_CONTROLLERS).concurrent('a database', () => {
  test.each([
    ['host', 'Delete'],
    ['csi', 'Delete'],
    ['retained', 'Retain'],
  ])('of the class %s comes back with its namespace, its bytes and its password', async (className, policy) => {
    const db = await database(className);
    const { namespace } = db;
    const [deleted] = (await db.expireNamespace()).findings.filter(({ object }) => object.name === namespace);
    expect([deleted?.irreversible, deleted?.reason]).toEqual([
      undefined,
      expect.stringContaining('a restore brings it back'),
    ]);
    // A claim that named no volume would bind to this one.
    await admin.create(VOLUMES, {
      metadata: { name: `${namespace}-stranger` },
      spec: {
        storageClassName: className,
        capacity: { storage: '1Gi' },
        accessModes: ['ReadWriteOnce'],
        hostPath: { path: '/nowhere' },
        claimRef: { namespace, name: CLAIM },
      },
    });

    expect(outcomesOf(await db.restore({ apply: false }))).toMatchObject({
      [`PersistentVolumeClaim/${CLAIM}`]: 'planned',
      'StatefulSet/db': 'planned',
    });
    expect(await db.restore()).toMatchObject({ status: 'complete' });
    await expectWhole(db, policy);
    const operator = await admin.get(DATABASES, { namespace, name: DATABASE });
    const secret = Object(await admin.get(SECRETS, { namespace, name: PASSWORD }));
    expect(secret).toMatchObject({
      data: { password: db.password },
      metadata: { ownerReferences: [{ uid: operator?.metadata.uid, controller: true }] },
    });
    const journal = await storedRecords(db.caretaker.store, 'journal');
    expect(
      journal
        .filter(({ action }) => action === 'restore')
        .map(({ object }) => object.kind)
        .slice(-2),
    ).toEqual(['Database', 'StatefulSet']);
  });

  test.each(['host', 'csi'])('of the class %s is erased when its time is up, and never before', async (className) => {
    const db = await database(className);
    await db.expireDatabase();
    expect(await db.sweepBin(7 * DAY - HOUR)).toMatchObject({ verdict: 'binned' });
    const query = { kind: 'pv', name: db.volumeName };
    await extend(db.caretaker, { cluster: db.caretaker.clusters[0]!, query, amount: { by: DAY } });
    expect(await db.sweepBin(8 * DAY - HOUR)).toMatchObject({ verdict: 'binned' });
    expect(db.hasData()).toBe(true);

    expect(await db.sweepBin(8 * DAY + HOUR)).toMatchObject({ action: 'erase', outcome: 'done' });
    await expectErased(db);
    expect((await db.restore()).findings).toContainEqual(
      expect.objectContaining({ outcome: 'done', irreversible: true }),
    );
    await eventually(async () => expect(await db.claim()).toMatchObject({ status: { phase: 'Bound' } }));
    folders.push((await diskOf(admin, db.namespace))!.folder);
  });

  test('is erased at once with keepVolumesFor: 0s, and only that is irreversible', async () => {
    const db = await database('csi', { keepVolumesFor: '0s' });
    expect((await db.expireDatabase()).findings).toContainEqual(
      expect.objectContaining({ action: 'delete', irreversible: true }),
    );
    await expectErased(db);
  });

  test('with the policy Retain leaves the bin unerased, and is still rebound', async () => {
    const db = await database('retained');
    await db.expireDatabase();
    expect(await db.sweepBin(8 * DAY)).toMatchObject({ action: 'unbin', outcome: 'done' });
    await db.restore();
    await expectWhole(db, 'Retain');
  });

  test('that a deploy made again, empty, and that went again, comes back only once its run is chosen', async () => {
    const db = await database();
    const { namespace } = db;
    const first = await db.expireNamespace();
    await admin.createNamespace(namespace);
    await plantDatabase(admin, namespace, { storageClassName: 'csi', password: 'new' });
    await eventually(async () => expect(await db.claim()).toMatchObject({ status: { phase: 'Bound' } }));
    const second = await db.expireNamespace();

    const { errors } = await db.restore();
    expect(errors).toEqual([expect.stringMatching(`--run ${first.runId} for the earlier, or --run ${second.runId}`)]);
    expect(await admin.get(NAMESPACES, { name: namespace })).toBeUndefined();
    const newest = await db.restore({ apply: false, selection: { object: { kind: 'ns', name: namespace } } });
    expect(newest.findings.find(({ object }) => object.name === CLAIM)?.reason).toContain(
      `in the bin, on ${db.volumeName}`,
    );

    const selection = { runs: [first.runId] };
    expect(await db.restore({ selection })).toMatchObject({ status: 'complete' });
    await expectWhole(db);
    await admin.patch(SECRETS, { namespace, name: PASSWORD }, { stringData: { password: 'new' } });
    const { findings } = await db.restore({ selection });
    expect(findings.filter(({ reason }) => reason.includes("not the backup's"))).toMatchObject([
      { object: { name: PASSWORD } },
    ]);
  });

  test('whose empty copy is back already still has its earlier disk pointed out', async () => {
    const db = await database();
    const first = await db.expireDatabase();
    await admin.delete(SECRETS, { namespace: db.namespace, name: PASSWORD });
    await admin.delete(DATABASES, { namespace: db.namespace, name: DATABASE });
    await plantDatabase(admin, db.namespace, { storageClassName: 'csi', password: 'new', ownsClaim: true });
    await eventually(async () =>
      expect(await db.claim()).toMatchObject({ status: { phase: 'Bound' }, metadata: { ownerReferences: [{}] } }),
    );
    const second = await db.expireDatabase();
    await db.restore({ selection: { runs: [second.runId] } });
    expect((await db.restore()).findings.find(({ object }) => object.name === CLAIM)).toMatchObject({
      verdict: 'exists',
      reason: expect.stringContaining(`--run ${first.runId} for the earlier`),
    });
  });

  test('that was restored and went again comes back from its later delete', async () => {
    const db = await database();
    const { runId } = await db.expireDatabase();
    await db.restore();
    await expectWhole(db);
    await sweep({ ...db.caretaker, clock: () => Date.now() + 8 * DAY }, 'expiry', { namespace: db.namespace });
    await db.untilClaimIsGone();

    expect((await db.restore({ selection: { runs: [runId] } })).errors[0]).toContain('Restore that later delete');
    expect(await db.restore()).toMatchObject({ status: 'complete' });
    await expectWhole(db);
  });

  test('comes back though someone had deleted its claim, which its pod went on using', async () => {
    const db = await database();
    const key = { namespace: db.namespace, name: CLAIM };
    await admin.patch(VOLUME_CLAIMS, key, { metadata: { finalizers: ['example.com/mounted'] } });
    await admin.delete(VOLUME_CLAIMS, key);
    await db.doom();
    await db.expire();
    await admin.patch(VOLUME_CLAIMS, key, { metadata: { finalizers: null } });
    await db.untilClaimIsGone();
    expect(await db.restore()).toMatchObject({ status: 'complete' });
    await expectWhole(db);
  });

  test('is held with its StatefulSet while a newer claim has its name', async () => {
    const db = await database();
    await db.expireDatabase();
    const metadata = { namespace: db.namespace, name: CLAIM };
    const spec = {
      storageClassName: 'csi',
      accessModes: ['ReadWriteOnce'],
      resources: { requests: { storage: '1Gi' } },
    };
    await admin.create(VOLUME_CLAIMS, { metadata, spec });
    const before = await db.volume();
    const report = await db.restore();
    expect(outcomesOf(report)).toMatchObject({ [`PersistentVolumeClaim/${CLAIM}`]: 'held', 'StatefulSet/db': 'held' });
    expect([report.errors[0], await db.volume()]).toEqual([expect.stringContaining(db.volumeName), before]);

    await admin.delete(VOLUME_CLAIMS, metadata);
    await db.untilClaimIsGone();
    await db.restore();
    await expectWhole(db);
  });
});

describe.runIf(HAS_CONTROLLERS)('one at a time', () => {
  /** Lets `count` writes through. No later one reaches the server, as if the process had been killed. */
  function dieAfter(count: number) {
    proxy.reset();
    proxy.intercept((request) => (isWrite(request) && proxy.writes().length > count ? 'reset' : undefined));
  }

  // The claim, its rebinding, the end of the bin, the StatefulSet and its managers. The adoption may take one more.
  test.each([1, 2, 3, 4, 5])(
    'a restore that dies after write %i loses nothing, and the next one finishes',
    async (count) => {
      const db = await database();
      await db.expireDatabase();
      dieAfter(count);
      expect(await db.restore()).toMatchObject({ status: 'partial' });
      proxy.reset();
      expect((await db.sweepBin(8 * DAY))?.action).not.toBe('erase');
      expect(await db.restore()).toMatchObject({ status: 'complete' });
      await expectWhole(db);
    },
  );

  test('a delete that dies after the bin keeps its first policy, and the next run finishes', async () => {
    const db = await database();
    await db.doom();
    dieAfter(1);
    await db.expire();
    expect((await db.volume()).spec.persistentVolumeReclaimPolicy).toBe('Retain');
    proxy.reset();
    await db.expireDatabase();
    expect(db.hasData()).toBe(true);
    await db.sweepBin(8 * DAY);
    await expectErased(db);
  });

  test('a volume whose delete never came leaves the bin, but not while its claim is only held back', async () => {
    const db = await database();
    await db.doom();
    dieAfter(1);
    await db.expire();
    proxy.reset();
    const key = { namespace: db.namespace, name: DATABASE };
    expect(await db.sweepBin(2 * HOUR)).toMatchObject({ action: 'unbin', outcome: 'done' });
    await expectWhole(db);

    await admin.patch(STATEFUL_SETS, key, { metadata: { finalizers: ['example.com/slow'] } });
    await db.expire();
    expect((await db.volume()).status.phase).toBe('Bound');
    expect(await db.sweepBin(2 * HOUR)).toMatchObject({ verdict: 'binned' });
    await admin.patch(STATEFUL_SETS, key, { metadata: { finalizers: null } });
    await db.untilClaimIsGone();
    expect(db.hasData()).toBe(true);
  });

  test('the delete is held without the right to patch volumes', async () => {
    const db = await database();
    await db.doom();
    const [metadata, rbac] = [{ name: 'no-patch' }, 'rbac.authorization.k8s.io/v1'];
    const rules = [{ apiGroups: ['*'], resources: ['*'], verbs: ['get', 'list', 'create', 'delete'] }];
    await admin.create(kindOf(rbac, 'ClusterRole'), { metadata, rules });
    const binding = { roleRef: { kind: 'ClusterRole', ...metadata }, subjects: [{ kind: 'User', name: 'caretaker' }] };
    await admin.create(kindOf(rbac, 'ClusterRoleBinding'), { metadata, ...binding });
    const caretaker = bed.caretaker(db.jobs, { unprivileged: true });
    await expect
      .poll(async () => (await sweep(caretaker, 'expiry', { namespace: db.namespace })).findings)
      .toMatchObject([{ outcome: 'held', why: expect.stringMatching(/patch.*persistentvolumes/) }]);
    await expectWhole(db);
  });

  test('a pause, a keep marker or a spent budget holds the freeing, and no rule deletes the volume', async () => {
    const db = await database();
    await db.expireDatabase();
    const rules = [{ name: 'released', kinds: ['pv'], names: [db.volumeName], ttl: '1ms', confirmFor: '0s' }];
    expect(await db.sweepBin(DAY, { extraKinds: ['pv'], rules })).toMatchObject({ verdict: 'binned' });
    expect(await db.sweepBin(8 * DAY, { maxDeletesPerHour: 0 })).toMatchObject({ action: 'erase', outcome: 'held' });
    for (const [resource, name, marker, heldBy] of [
      [NAMESPACES, 'default', 'caretaker/paused', 'pause'],
      [VOLUMES, db.volumeName, 'caretaker/keep', 'keep'],
    ] as const) {
      await admin.patch<unknown>(resource, { name }, { metadata: { annotations: { [marker]: 'true' } } });
      const finding = await db.sweepBin(8 * DAY);
      await admin.patch<unknown>(resource, { name }, { metadata: { annotations: { [marker]: null } } });
      expect(finding).toMatchObject({ action: 'erase', heldBy });
    }
    expect([db.hasData(), (await db.volume()).metadata.deletionTimestamp]).toEqual([true, undefined]);
  });

  test('a restore that starts as the disk is about to be freed wins', async () => {
    const db = await database();
    await db.expireDatabase();
    proxy.once(isVolumePatch, async () => {
      await db.restore({ wait: 8 * DAY });
    });
    expect(await db.sweepBin(8 * DAY)).not.toMatchObject({ action: 'erase', outcome: 'done' });
    await expectWhole(db);
  });

  test('a restore that the freeing overtakes says so, and leaves no claim waiting for a disk that is gone', async () => {
    const db = await database();
    await db.expireDatabase();
    proxy.once(isVolumePatch, async () => {
      await db.sweepBin(8 * DAY);
    });
    expect(await db.restore({ wait: 8 * DAY })).toMatchObject({
      status: 'partial',
      errors: expect.arrayContaining([expect.stringContaining('was freed')]),
    });
    await expectErased(db);
    expect([await admin.names(VOLUME_CLAIMS, db), await admin.names(STATEFUL_SETS, db)]).toEqual([[], []]);
  });

  test('the stand-in erases a disk that is rebound and unbinned in one patch, so the order is put to the test', async () => {
    const db = await database();
    await db.expireDatabase();
    const spec = { persistentVolumeReclaimPolicy: 'Delete', claimRef: { uid: randomUUID() } };
    expect(db.hasData()).toBe(true);
    await admin.patch(VOLUMES, { name: db.volumeName }, { spec });
    await expectErased(db);
  });
});
