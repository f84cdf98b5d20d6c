import { afterEach, beforeEach, describe, expect, test } from 'vitest';
import { HOUR, isoTime, MINUTE } from '../../../lib/base/time.ts';
import { CONFIG_MAPS, NAMESPACES, type Resource } from '../../../lib/kube/resources.ts';
import { minimalCrd } from '../../../lib/sandbox/crds.ts';
import { CONTAINERS } from '../../../lib/store/store.ts';
import { startBed, sweep } from '../../support/bed.ts';
import { storedRecords, storedText } from '../../support/records.ts';
import { API_SERVICES, EXPIRED, ownedBy, sample, type SampleKind, WIDGET_CRD } from '../../support/workloads.ts';

const OTHER_JOBS = { apiVersion: 'example.com/v1', kind: 'Job', plural: 'jobs' };
const bed = await startBed({ crds: [WIDGET_CRD, minimalCrd(OTHER_JOBS)] });
const { admin, proxy } = bed;

// No controller runs here, so a deleted namespace stays Terminating. Each test takes a new one.
let namespace = '';
let serial = 0;
let planted: [Resource, { namespace?: string; name: string }][] = [];

async function create(resource: Resource, manifest) {
  planted.push([resource, manifest.metadata]);
  return admin.create(resource, manifest);
}

const plant = (kind: SampleKind, name: string, metadata: object = {}, more?: object) =>
  create(...sample(kind, { namespace, name, ...metadata }, more));
const expired = (kind: SampleKind, name: string, metadata: object = {}, more?: object) =>
  plant(kind, name, { annotations: EXPIRED, ...metadata }, more);
const markNamespace = (metadata: object, name = namespace) => admin.patch(NAMESPACES, { name }, { metadata });

/** Enforces once, `later` from now. `deleted` is read back from the cluster; the test's namespace is called `ns`. */
async function expire(settings: object = {}, later = 0, unprivileged = false) {
  const caretaker = bed.caretaker(
    { expiry: { mode: 'enforce', confirmFor: 0, ...settings } },
    { clock: () => Date.now() + later, unprivileged },
  );
  const report = await sweep(caretaker, 'expiry');
  const alias = (name: string) => (name === namespace ? 'ns' : name);
  const deleted: string[] = [];
  for (const [resource, key] of planted) {
    const object = await admin.get(resource, key);
    if (!object || object.metadata.deletionTimestamp) deleted.push(alias(key.name));
  }
  return {
    report,
    caretaker,
    deleted,
    found: Object.fromEntries(report.findings.map((finding) => [alias(finding.object.name), finding])),
  };
}

const heldFor = (why: string, heldBy = 'guard') => ({
  verdict: 'expired',
  outcome: 'held',
  heldBy,
  why: expect.stringContaining(why),
});

beforeEach(() => create(NAMESPACES, { metadata: { name: (namespace = `preview-${++serial}`) } }));

afterEach(async () => {
  for (const [resource, key] of planted) await admin.destroy(resource, key);
  planted = [];
});

describe('markers', () => {
  test('what is past its time goes, what is due within a day is reported, and the rest is only counted', async () => {
    for (const ttl of ['1h', '3h', '2d', 'forever'])
      await plant('ConfigMap', ttl, { annotations: { 'caretaker/ttl': ttl } });
    await plant('ConfigMap', 'unmarked');
    const { report, deleted, found } = await expire({}, 2 * HOUR);
    expect(deleted).toEqual(['1h']);
    expect(found).toEqual({
      '1h': expect.objectContaining({
        verdict: 'expired',
        outcome: 'done',
        reason: expect.stringContaining('caretaker/ttl: 1h'),
      }),
      '3h': expect.objectContaining({ verdict: 'expiring', expiresAt: expect.any(String) }),
    });
    expect(report).toMatchObject({ status: 'complete', scanned: expect.toSatisfy((scanned) => scanned > 5) });
  });

  test.each([
    ['a keep marker', { labels: { 'caretaker/keep': 'true' } }, 'held'],
    ['a later date', { annotations: { 'caretaker/expires': '2999-01-01' } }, 'changed'],
  ])('%s that is added just before the delete wins', async (_edit, metadata, outcome) => {
    await expired('ConfigMap', 'rescued');
    proxy.once(
      ({ method }) => method === 'DELETE',
      async () => {
        await admin.patch(CONFIG_MAPS, { namespace, name: 'rescued' }, { metadata });
      },
    );
    expect(await expire()).toMatchObject({ deleted: [], found: { rescued: { outcome } } });
  });
});

describe('rules', () => {
  const finishedRule = { rules: [{ name: 'done', kinds: ['pods', 'jobs.batch'], finished: true, ttl: '1h' }] };
  const at = (hours: number) => isoTime(Date.now() + hours * HOUR);
  const ended = (phase: string, hours: number) => ({
    status: {
      phase,
      containerStatuses: [
        {
          name: 'web',
          image: 'web:1',
          imageID: '',
          ready: false,
          restartCount: 0,
          state: { terminated: { exitCode: 0, finishedAt: at(hours) } },
        },
      ],
    },
  });
  const jobEnded = (types: string[], hours: number) => ({
    status: {
      startTime: at(-9),
      completionTime: types.includes('Complete') ? at(hours) : undefined,
      conditions: types.map((type) => ({ type, status: 'True', lastTransitionTime: at(hours) })),
    },
  });

  test('finished pods and Jobs count from when they finished, and go though a controller owns them', async () => {
    const owner = ownedBy(await plant('CronJob', 'owner'));
    await plant('Pod', 'succeeded', owner, ended('Succeeded', -2));
    await plant('Pod', 'evicted', owner, {
      status: {
        phase: 'Failed',
        reason: 'Evicted',
        conditions: [{ type: 'DisruptionTarget', status: 'True', lastTransitionTime: at(-2) }],
      },
    });
    await plant('Pod', 'just-finished', {}, ended('Failed', 4.5));
    await plant('Pod', 'running', {}, { status: { phase: 'Running' } });
    await plant('Job', 'complete', owner, jobEnded(['SuccessCriteriaMet', 'Complete'], -2));
    await plant('Job', 'failed', {}, jobEnded(['FailureTarget', 'Failed'], -2));
    await plant('Job', 'active');
    for (const later of [0, 5 * HOUR])
      expect((await expire(finishedRule, later)).deleted).toEqual(['succeeded', 'evicted', 'complete', 'failed']);
  });
});

describe('guards', () => {
  test('a terminating object is not deleted or counted again', async () => {
    await expired('ConfigMap', 'held', { finalizers: ['example.com/hold'] });
    expect((await expire()).found.held?.outcome).toBe('terminating');
    await expired('ConfigMap', 'next');
    proxy.reset();
    expect((await expire({ maxDeletesPerHour: 1 })).deleted).toEqual(['held', 'next']);
    expect(proxy.writes().filter(({ method }) => method === 'DELETE')).toHaveLength(1);
  });

  test('a Secret waits for backupSecrets, and with false only its metadata is kept', async () => {
    const annotations = {
      ...EXPIRED,
      'kubectl.kubernetes.io/last-applied-configuration': 'canary-value-9f3',
      'kapp.k14s.io/original': 'canary-value-9f3',
    };
    await expired('Secret', 'secret', { annotations });
    expect(await expire({ kinds: ['secrets'] })).toMatchObject({
      deleted: [],
      found: { secret: heldFor('backupSecrets') },
    });
    const { caretaker, ...result } = await expire({ kinds: ['secrets'], backupSecrets: false });
    expect(result).toMatchObject({ deleted: ['secret'], found: { secret: { irreversible: true } } });
    expect(await storedText(caretaker.store, ...CONTAINERS)).not.toMatch(/canary|Y2FuYXJ5/);
  });

  test('"*" leaves out the precious kinds, and holds a custom resource with a finalizer until its kind is named', async () => {
    for (const kind of ['Secret', 'PersistentVolumeClaim', 'NetworkPolicy', 'Widget'] as const)
      await expired(kind, kind.toLowerCase());
    await expired('Widget', 'database', { finalizers: ['example.com/cloud'] });
    expect(await expire({ kinds: ['*'], backupSecrets: true })).toMatchObject({
      deleted: ['networkpolicy', 'widget'],
      found: { database: heldFor('widgets.example.com') },
      report: { status: 'complete' },
    });
    expect((await expire({ kinds: ['*', 'widgets'] })).deleted).toContain('database');
  });

  test('more than an hour of budget holds everything; what a guard keeps does not count', async () => {
    for (const name of ['a', 'b', 'c']) await expired('ConfigMap', name);
    await expired('ConfigMap', 'kept', { labels: { 'caretaker/keep': 'true' } });
    expect(await expire({ maxDeletesPerHour: 2 })).toMatchObject({
      deleted: [],
      found: { a: heldFor('raise maxDeletesPerHour', 'budget') },
    });
    expect((await expire({ maxDeletesPerHour: 3 })).deleted).toEqual(['a', 'b', 'c']);
  });

  test('a failed read does not bring a flood under the limit', async () => {
    await markNamespace({ annotations: EXPIRED });
    await create(NAMESPACES, { metadata: { name: 'unreadable', annotations: EXPIRED } });
    proxy.intercept(({ path }) => (path.includes('/unreadable/') ? { status: 403 } : undefined));
    expect((await expire({ maxNamespacesPerHour: 1 })).deleted).toEqual([]);
  });

  test('namespaces have a tighter budget, which lasts across runs', async () => {
    await markNamespace({ annotations: EXPIRED });
    await create(NAMESPACES, { metadata: { name: 'second', annotations: EXPIRED } });
    expect(await expire({ maxNamespacesPerHour: 1 })).toMatchObject({
      deleted: [],
      found: { ns: heldFor('raise maxNamespacesPerHour', 'budget') },
    });
    const { deleted, caretaker } = await expire({ maxNamespacesPerHour: 2 });
    expect(deleted).toEqual(['ns', 'second']);
    await create(NAMESPACES, { metadata: { name: 'third', annotations: EXPIRED } });
    expect((await sweep(caretaker, 'expiry')).findings).toMatchObject([heldFor('maxNamespacesPerHour', 'budget')]);
  });
});

describe('an expired namespace', () => {
  beforeEach(() => markNamespace({ annotations: EXPIRED }));

  test('is backed up with what it holds', async () => {
    for (const kind of ['ConfigMap', 'Widget', 'Secret'] as const) await plant(kind, 'inside');
    const { deleted, caretaker, found } = await expire({ backupSecrets: false });
    expect(found.ns?.irreversible).toBe(true);
    const [{ contents }] = await storedRecords(caretaker.store, 'backups');
    expect(deleted).toEqual(['ns']);
    expect(contents.map(({ object, whole }) => [object.kind, whole])).toEqual([
      ['ConfigMap', true],
      ['Secret', false],
      ['Widget', true],
    ]);
    expect(JSON.stringify(contents)).not.toContain('Y2FuYXJ5');
  });

  test('is held by a kept object, even one that arrives after the plan', async () => {
    proxy.once(
      ({ path }) => path === `/api/v1/namespaces/${namespace}`,
      async () => {
        await plant('Widget', 'kept', { annotations: { 'caretaker/keep': 'true' } });
      },
    );
    expect(await expire()).toMatchObject({ deleted: [], found: { ns: heldFor('Widget', 'keep') } });
  });

  test('is held when a list of its contents fails', async () => {
    proxy.intercept(({ path }) => (path.endsWith(`${namespace}/widgets`) ? { status: 403 } : undefined));
    expect(await expire()).toMatchObject({
      deleted: [],
      found: { ns: heldFor('403', 'fault') },
      report: { status: 'partial' },
    });
  });

  test('is held by a broken API group, which is named while the other kinds are still swept', async () => {
    await expired('ConfigMap', 'other', { namespace: 'default' });
    const spec = {
      group: 'metrics.example.com',
      version: 'v1',
      groupPriorityMinimum: 1,
      versionPriority: 1,
      service: { namespace: 'default', name: 'absent' },
    };
    await create(API_SERVICES, { metadata: { name: 'v1.metrics.example.com' }, spec });
    const broken = async () => (await admin.reader.discover()).broken;
    await expect.poll(broken).toHaveLength(1);
    expect(await expire()).toMatchObject({
      deleted: ['other'],
      found: { ns: heldFor('metrics.example.com/v1', 'fault') },
      report: {
        status: 'partial',
        errors: expect.arrayContaining([expect.stringContaining('metrics.example.com/v1')]),
      },
    });
    await admin.destroy(API_SERVICES, { name: 'v1.metrics.example.com' });
    await expect.poll(broken).toEqual([]);
  });
});

describe('kinds', () => {
  test('are told apart by group', async () => {
    await expired('Job', 'batch');
    await create(OTHER_JOBS, { metadata: { namespace, name: 'custom', annotations: EXPIRED } });
    expect((await expire({ kinds: ['jobs.example.com'] })).deleted).toEqual(['custom']);
    expect((await expire()).deleted).toEqual(['batch', 'custom']);
  });

  test('an unknown or a forbidden one is named, and the others are still swept', async () => {
    await expired('ConfigMap', 'swept');
    await plant('ConfigMap', 'ruled');
    const apiGroup = 'rbac.authorization.k8s.io';
    const rbac = (kind: string) => ({ apiVersion: `${apiGroup}/v1`, kind, plural: `${kind.toLowerCase()}s` });
    await create(rbac('ClusterRole'), {
      metadata: { name: 'narrow' },
      rules: [{ apiGroups: [''], resources: ['namespaces', 'configmaps'], verbs: ['get', 'list', 'delete'] }],
    });
    await create(rbac('ClusterRoleBinding'), {
      metadata: { name: 'narrow' },
      roleRef: { apiGroup, kind: 'ClusterRole', name: 'narrow' },
      subjects: [{ apiGroup, kind: 'User', name: 'caretaker' }],
    });
    const rules = [{ name: 'all', kinds: ['cm'], namespaces: [namespace], ttl: '1s' }];
    expect(await expire({ kinds: ['deploymnets', 'po', 'cm'], rules }, MINUTE, true)).toMatchObject({
      deleted: ['swept'],
      found: { ruled: heldFor('may be in use', 'fault') },
      report: {
        status: 'partial',
        errors: [
          expect.stringContaining('Did you mean "deployments"'),
          expect.stringContaining('list pods'),
          expect.stringContaining('may be in use'),
        ],
      },
    });
  });
});
