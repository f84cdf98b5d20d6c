import { readFileSync, writeFileSync } from 'node:fs';
import path from 'node:path';
import { describe, expect, onTestFinished, test } from 'vitest';
import { DAY, HOUR } from '../../lib/base/time.ts';
import { SYMPHONIES } from '../../lib/jobs/inventory-gc/eno.ts';
import { CONFIG_MAPS, NAMESPACES, PODS, SECRETS, SERVICE_ACCOUNTS, SERVICES } from '../../lib/kube/resources.ts';
import { ENO_CRDS, inventorySecret, symphony } from '../../lib/sandbox/fixtures/eno.ts';
import { FolderStore } from '../../lib/store/folder-store.ts';
import { HAS_CONTROLLERS, startBed, sweep } from '../support/bed.ts';
import { cli, startCli } from '../support/cli.ts';
import { grantOnly } from '../support/roles.ts';
import { scratchFile } from '../support/scratch.ts';
import { EXPIRED, ownedBy, sample, type SampleKind, SAMPLES, WIDGET_CRD } from '../support/workloads.ts';

const bed = await startBed({ crds: [WIDGET_CRD, ...ENO_CRDS], controllers: true });
const { admin, proxy } = bed;
let serial = 0;

/** A namespace and a store of the test's own. Its rule sweeps only what is labelled for this test. */
async function scene(settings: object = {}) {
  const namespace = `case-${++serial}`;
  await admin.createNamespace(namespace);
  const rules = [{ name: 'due', kinds: ['*', 'ns'], labelSelector: `due=${namespace}`, ttl: '1ms', confirmFor: '0s' }];
  const jobs = { expiry: { mode: 'enforce', rules, ...settings } };
  const config = bed.configFile(jobs);
  const run = (...args: string[]) => cli([...args, '--config', config]);
  const json = async (...args: string[]) => {
    const { status, stderr, json: parse } = await run(...args, '-o', 'json');
    return { status, stderr, report: parse().runs[0] };
  };
  return {
    namespace,
    config,
    jobs,
    run,
    json,
    store: new FolderStore(path.join(path.dirname(config), 'store')),
    due: { labels: { due: namespace } },
    plant: (kind: SampleKind, name: string, metadata: object = {}, more?: object) =>
      admin.create(...sample(kind, { namespace, name, ...metadata }, more)),
    get: (kind: SampleKind, name: string) => admin.get(SAMPLES[kind].resource, { namespace, name }),
    expire: async (): Promise<string> => (await json('sweep', 'expiry', '--apply')).report.runId,
  };
}

/** An object without what the server assigns and a restore adds. */
function settable(object) {
  const {
    uid,
    resourceVersion: _version,
    creationTimestamp: _created,
    generation: _generation,
    managedFields: _managed,
    ...metadata
  } = object.metadata;
  const {
    'caretaker/keep-until': _until,
    'caretaker/restored-from': _from,
    ...annotations
  } = metadata.annotations ?? {};
  return JSON.parse(JSON.stringify({ ...object, metadata: { ...metadata, annotations } }).replaceAll(uid, 'UID'));
}

const verdicts = ({ findings }) =>
  Object.fromEntries(
    findings.map(({ object, verdict, outcome }) => [`${object.kind}/${object.name}`, outcome ?? verdict]),
  );

test('every default kind, a NetworkPolicy and a custom resource come back as they were', async () => {
  const kinds = [
    'Deployment',
    'StatefulSet',
    'DaemonSet',
    'Job',
    'CronJob',
    'Pod',
    'Service',
    'Ingress',
    'ConfigMap',
    'NetworkPolicy',
    'Widget',
  ] as const;
  const { namespace, plant, get, expire, json, due } = await scene({
    kinds: kinds.map((kind) => SAMPLES[kind].resource.plural),
  });
  const read = () => Promise.all(kinds.map((kind) => get(kind, 'web')));
  for (const kind of kinds) await plant(kind, 'web', { ...due, annotations: { note: 'mine' } });
  await admin.patch(SAMPLES.Widget.resource, { namespace, name: 'web' }, { status: { phase: 'Done' } });
  const expected = (await read()).map(settable);
  expected[kinds.indexOf('Job')].spec.suspend = true;
  const runId = await expire();
  expect(await read()).toEqual(kinds.map(() => undefined));

  proxy.reset();
  const plan = await json('restore', '--run', runId);
  expect([Object.values(verdicts(plan.report)), proxy.writes()]).toEqual([kinds.map(() => 'planned'), []]);
  expect(await json('restore', '--run', runId, '--apply')).toMatchObject({
    status: 0,
    report: { job: 'restore', status: 'complete' },
  });
  expect((await read()).map(settable)).toEqual(expected);
});

test('an inventory Secret comes back exactly, with nothing added', async () => {
  await admin.create(SYMPHONIES, symphony('default', 'main'));
  const manifest = inventorySecret({ namespace: 'default', synthesizer: 'gone', uuid: 'u1', synthesizedAt: 0 });
  const original = await admin.create(SECRETS, manifest);
  const config = bed.configFile({ 'inventory-gc': { mode: 'enforce', upstreams: [{ namespace: 'default' }] } });
  const collect = () => cli(['sweep', 'inventory-gc', '--apply', '--config', config]);
  await collect();
  expect(await admin.get(SECRETS, manifest.metadata)).toBeUndefined();

  const { stdout } = await cli(['restore', `secret/${manifest.metadata.name}`, '--apply', '--config', config]);
  expect(stdout).toContain('inventory-gc will delete it again in 1d');
  await collect();
  const restored = await admin.get(SECRETS, manifest.metadata);
  expect([settable(restored), restored?.metadata.annotations]).toEqual([
    settable(original),
    original.metadata.annotations,
  ]);
});

test('it works while paused and off, is journalled, never overwrites, and keeps the object safe for a week', async () => {
  const { namespace, plant, get, expire, run, store, jobs, due } = await scene();
  for (const name of ['back', 'replaced']) await plant('ConfigMap', name, due);
  const runId = await expire();
  const replacement = await plant('ConfigMap', 'replaced', {}, { data: { text: 'newer' } });
  await run('pause');
  const off = ['--config', bed.configFile({ expiry: { mode: 'off' } }), '--state', store.location];
  const restored = await cli(['restore', '--run', runId, '--apply', '-o', 'json', ...off]);
  expect(verdicts(restored.json().runs[0])).toEqual({ 'ConfigMap/back': 'done', 'ConfigMap/replaced': 'exists' });
  expect(await get('ConfigMap', 'replaced')).toEqual(replacement);
  expect((await run('history', 'cm/back', '-n', namespace, '-o', 'json')).json().entries).toMatchObject([
    { job: 'restore', action: 'restore', outcome: 'done' },
    { job: 'expiry', action: 'delete', outcome: 'done' },
  ]);

  await run('resume');
  const sweepLater = (wait: number) => sweep(bed.caretaker(jobs, { store, clock: () => Date.now() + wait }), 'expiry');
  await sweepLater(7 * DAY - HOUR);
  expect(await get('ConfigMap', 'back')).toBeDefined();
  await sweepLater(7 * DAY);
  expect(await get('ConfigMap', 'back')).toBeUndefined();
});

test.each([
  { address: true, port: true },
  { address: true, port: false },
  { address: false, port: true },
])('a Service gives up only what was taken, and says so: %j', async (taken) => {
  const { namespace, plant, get, expire, json, due } = await scene();
  const old = Object((await plant('Service', 'web', due)).spec);
  await expire();
  const spec = {
    ...(taken.port ? { type: 'NodePort', ports: old.ports } : { ports: [{ port: 80 }] }),
    // The server hands out the lowest addresses last, so this one is free.
    clusterIP: taken.address ? old.clusterIP : '10.0.0.5',
  };
  await admin.create(SERVICES, { metadata: { namespace, name: 'squatter' }, spec });
  expect((await json('restore', 'svc/web', '-n', namespace, '--apply')).report.findings).toMatchObject([
    { outcome: 'done', why: expect.stringContaining('taken') },
  ]);
  const restored = Object((await get('Service', 'web'))?.spec);
  expect(restored).toMatchObject({ ports: [{ port: 80 }], selector: { app: 'web' } });
  expect({
    address: restored.clusterIP !== old.clusterIP,
    port: restored.ports[0].nodePort !== old.ports[0].nodePort,
  }).toEqual(taken);
});

test('a custom kind is found under its long names, and a short one is met with the fix', async () => {
  const { plant, expire, run, due } = await scene({ kinds: ['widgets'] });
  await plant('Widget', 'w', due);
  await expire();
  for (const kind of ['Widget', 'widgets.example.com', 'widgets.v1.example.com'])
    expect((await run('restore', `${kind}/w`)).stdout).toContain('planned');
  for (const command of ['restore', 'history']) expect((await run(command, 'wd/w')).stderr).toContain('kind in full');
});

test('a damaged backup or journal entry is named and skipped, and the rest comes back', async () => {
  const { plant, expire, json, run, store, due, namespace } = await scene();
  for (const name of ['a', 'b', 'c']) await plant('ConfigMap', name, due);
  const runId = await expire();
  const fileIn = async (container) => path.join(store.location, container, (await store.list(container, ''))[0]!);
  const [backup, journal] = [await fileIn('backups'), await fileIn('journal')];
  writeFileSync(backup, readFileSync(backup).fill(0, 30, 40));
  const lines = readFileSync(journal, 'utf8').split('\n');
  writeFileSync(journal, lines.map((line) => (line.includes('"name":"b"') ? line.slice(0, 40) : line)).join('\n'));
  const { status, stderr } = await json('restore', '--run', runId, '--apply');
  expect(status).toBe(1);
  expect(stderr).toMatch(/Line 2 of .*intents\S*\.jsonl is damaged[^]*backup of ConfigMap case-\d+\/a cannot be read/);
  expect(await admin.names(CONFIG_MAPS, { namespace })).toEqual(['c']);
  expect(await run('history')).toMatchObject({ status: 1, stdout: expect.stringContaining(`${namespace}/c`) });
});

test('a delete whose outcome a crash lost is shown as unknown, and can still be restored', async () => {
  const { namespace, config, plant, get, run, due } = await scene();
  await plant('ConfigMap', 'lost', due);
  const { child, ended } = startCli(['sweep', 'expiry', '--apply', '--config', config]);
  proxy.once(
    ({ method }) => method === 'DELETE',
    () => void child.kill('SIGKILL'),
  );
  await ended;
  await expect.poll(() => get('ConfigMap', 'lost')).toBeUndefined();
  expect((await run('history')).stdout).toMatch(/delete +unknown +ConfigMap/);
  await run('restore', 'configmap/lost', '-n', namespace, '--apply');
  expect(await get('ConfigMap', 'lost')).toBeDefined();
});

test('a delete whose reply was lost can be restored; one that was refused, and later made by its owner, is not', async () => {
  const { namespace, plant, get, expire, json, due } = await scene();
  await plant('ConfigMap', 'lost', { ...due, finalizers: ['example.com/slow'] });
  await plant('ConfigMap', 'refused', due);
  proxy.intercept(({ method, path: url }) => {
    if (method !== 'DELETE') return undefined;
    if (url.endsWith('refused')) return { status: 403 };
    return proxy.writes().filter((write) => write.path === url).length === 1 ? 'cut' : undefined;
  });
  const runId = await expire();
  for (const name of ['lost', 'refused']) await admin.destroy(CONFIG_MAPS, { namespace, name });
  expect(verdicts((await json('restore', '--run', runId, '--apply')).report)).toEqual({ 'ConfigMap/lost': 'done' });
  expect(await get('ConfigMap', 'refused')).toBeUndefined();
});

test('a cluster is known by its kube-system: another at the same address is refused, unless that is allowed', async () => {
  const { namespace, plant, get, expire, run, due } = await scene();
  await plant('ConfigMap', 'moved', due);
  await expire();
  const twin = {
    metadata: { name: 'kube-system', uid: 'another', resourceVersion: '1', creationTimestamp: '2030-01-01T00:00:00Z' },
  };
  proxy.intercept(({ path: url }) =>
    url.endsWith('/kube-system') ? { status: 200, body: JSON.stringify(twin) } : undefined,
  );
  const restore = ['restore', 'cm/moved', '--apply'];
  expect(await run(...restore)).toMatchObject({ status: 2, stderr: expect.stringContaining('has the UID another') });
  expect(await get('ConfigMap', 'moved')).toBeUndefined();
  await run(...restore, '--any-server');
  expect(await get('ConfigMap', 'moved')).toBeDefined();

  // The grace period was granted on the other cluster, and the same one under another address needs no flag.
  proxy.reset();
  await admin.patch(CONFIG_MAPS, { namespace, name: 'moved' }, { metadata: { annotations: null } });
  await expire();
  expect(await get('ConfigMap', 'moved')).toBeUndefined();
  const text = readFileSync(bed.plane.kubeconfig, 'utf8').replace(
    /server: .*:(\d+)/,
    'server: https://localhost:$1\n      tls-server-name: kubernetes',
  );
  await run(...restore, '-n', namespace, '--kubeconfig', scratchFile('other', text));
  expect(await get('ConfigMap', 'moved')).toBeDefined();
});

test('no workload comes back while its NetworkPolicy cannot', async () => {
  const { plant, expire, json, due } = await scene({ kinds: ['netpol', 'deploy'] });
  for (const kind of ['NetworkPolicy', 'Deployment'] as const) await plant(kind, 'web', due);
  const runId = await expire();
  proxy.intercept(({ method, path: url }) =>
    method === 'POST' && url.endsWith('networkpolicies') ? { status: 403 } : undefined,
  );
  expect(verdicts((await json('restore', '--run', runId, '--apply')).report)).toEqual({
    'NetworkPolicy/web': 'failed',
    'Deployment/web': 'held',
  });
  proxy.reset();
  expect((await json('restore', '--run', runId, '--apply')).status).toBe(0);
});

test('what was irreversible, or never deleted, is refused in one line', async () => {
  const { plant, expire, run, due } = await scene({ kinds: ['secrets'], backupSecrets: false });
  await plant('Secret', 'key', due);
  await expire();
  expect(await run('restore', 'secret/key', '--apply')).toMatchObject({
    status: 1,
    stdout: expect.stringContaining('cannot come back'),
  });
  expect(await run('restore', 'secret/other')).toMatchObject({
    status: 1,
    stderr: expect.stringContaining('no record of a delete'),
  });
  for (const args of [[], ['web'], ['--run', '../x']]) expect((await run('restore', ...args)).status).toBe(2);
});

test('an evicted pod comes back as it ended, and at no moment could it run', async () => {
  const { due, plant, get, expire, json } = await scene({ kinds: ['pods'] });
  const status = { phase: 'Failed', reason: 'Evicted', message: 'The node was low on memory.' };
  const volumes = [{ name: 'scratch', ephemeral: { volumeClaimTemplate: SAMPLES.PersistentVolumeClaim.fields } }];
  await plant('Pod', 'import', due, { spec: { ...SAMPLES.Pod.fields.spec, nodeName: 'node', volumes }, status });
  const runId = await expire();
  const restore = async () => verdicts((await json('restore', '--run', runId, '--apply')).report);
  const unschedulable = { schedulingGates: [{ name: 'caretaker/finished' }], volumes: [{ emptyDir: {} }] };

  proxy.intercept(({ path: url }) => (url.endsWith('/status') ? { status: 403 } : undefined));
  expect(await restore()).toEqual({ 'Pod/import': 'failed' });
  expect(await get('Pod', 'import')).toMatchObject({ spec: unschedulable, status: { phase: 'Pending' } });
  proxy.reset();
  expect(await restore()).toEqual({ 'Pod/import': 'done' });
  expect(await get('Pod', 'import')).toMatchObject({ spec: unschedulable, status });
  expect(await get('Pod', 'import')).not.toHaveProperty('spec.nodeName');
  expect(await get('Pod', 'import')).not.toHaveProperty('status.conditions');
});

test('a finished pod stays gone if a live controller would count it', async () => {
  const { due, plant, get, expire, json } = await scene({ kinds: ['pods'] });
  const { matchLabels } = Object((await plant('ReplicaSet', 'web')).spec).selector;
  await plant('Pod', 'failed', { labels: { ...matchLabels, ...due.labels } }, { status: { phase: 'Failed' } });
  const { status, report } = await json('restore', '--run', await expire(), '--apply');
  expect([status, report.findings]).toMatchObject([
    0,
    [{ verdict: 'skipped', reason: expect.stringContaining('ReplicaSet web') }],
  ]);
  expect(await get('Pod', 'failed')).toBeUndefined();
});

test('a ReplicationController counts only the finished pods that its plain selector matches', async () => {
  const { namespace, due, plant, expire, json } = await scene({ kinds: ['pods'] });
  const selector = { app: 'old' };
  await admin.create(
    { apiVersion: 'v1', kind: 'ReplicationController', plural: 'replicationcontrollers' },
    {
      metadata: { namespace, name: 'old' },
      spec: { selector, template: { metadata: { labels: selector }, spec: SAMPLES.Pod.fields.spec } },
    },
  );
  for (const app of ['old', 'other'])
    await plant('Pod', app, { labels: { app, ...due.labels } }, { status: { phase: 'Failed' } });
  const { report } = await json('restore', '--run', await expire(), '--apply');
  expect(verdicts(report)).toEqual({ 'Pod/old': 'skipped', 'Pod/other': 'done' });
  expect(await admin.names(PODS, { namespace })).toEqual(['other']);
});

test('finished pods stay gone unless the restorer may patch their status, and their namespace is asked about once', async () => {
  const { namespace, due, plant, expire, json } = await scene({ kinds: ['pods'] });
  for (const name of ['a', 'b', 'c']) await plant('Pod', name, due, { status: { phase: 'Failed' } });
  const args = ['restore', '--run', await expire(), '--apply', '--kubeconfig', bed.unprivilegedKubeconfig];
  const restore = async () => (await json(...args)).report.findings;
  const rights = { '*': ['get', 'list'], pods: ['create', 'patch'] };

  await grantOnly(bed, rights);
  const skipped = { verdict: 'skipped', reason: expect.stringContaining('may patch pods/status') };
  expect([await restore(), await admin.names(PODS, { namespace })]).toMatchObject([Array(3).fill(skipped), []]);

  await grantOnly(bed, { ...rights, 'pods/status': ['patch'] });
  proxy.reset();
  expect(await restore()).toMatchObject(Array(3).fill({ outcome: 'done' }));
  expect(await admin.names(PODS, { namespace, fieldSelector: 'status.phase=Failed' })).toEqual(['a', 'b', 'c']);
  expect(proxy.requests.filter(({ path: url }) => url.endsWith('/daemonsets'))).toHaveLength(1);
});

describe.runIf(HAS_CONTROLLERS)('a namespace', () => {
  test('comes back before its contents, with owners remapped and children left to their controllers', async () => {
    const { namespace, config, plant, get, expire, json, run } = await scene({ backupSecrets: true });
    const deployment = await plant('Deployment', 'web');
    await plant('Pod', 'child', ownedBy(await plant('ReplicaSet', 'web-1', ownedBy(deployment))));
    await plant('ConfigMap', 'dependent', ownedBy(deployment, false));
    await plant('Pod', 'finished', {}, { status: { phase: 'Succeeded' } });
    const secret = await plant('Secret', 'key');
    const account = { metadata: { namespace, name: 'default' }, imagePullSecrets: [{ name: 'key' }] };
    await admin.create(SERVICE_ACCOUNTS, account);
    const original = await admin.patch(NAMESPACES, { name: namespace }, { metadata: { annotations: EXPIRED } });
    await expire();
    await expect.poll(() => admin.get(NAMESPACES, { name: namespace })).toBeUndefined();

    const explained = await run('explain', 'deploy/web', '-n', namespace);
    expect(explained.stdout).toMatch(
      new RegExp(
        `is gone[^]*Namespace ${namespace}[^]*caretaker restore namespace/${namespace} --run \\S+ --cluster test --config ${config}\n`,
      ),
    );
    expect((await json('restore', 'secret/key', '-n', namespace, '--apply')).stderr).toContain(
      'Its namespace does not exist',
    );

    // As the service account controller would, the moment that the namespace exists.
    proxy.once(
      ({ method, path: url }) => method === 'POST' && url.includes('serviceaccounts'),
      async () => {
        await admin.create(SERVICE_ACCOUNTS, { metadata: account.metadata });
      },
    );
    const { status, report } = await json('restore', `ns/${namespace}`, '--apply');
    expect([status, Object.entries(verdicts(report))[0]]).toEqual([0, [`Namespace/${namespace}`, 'done']]);
    expect(verdicts(report)).toMatchObject({
      'ReplicaSet/web-1': 'skipped',
      'Pod/child': 'skipped',
      'Pod/finished': 'skipped',
    });
    expect(settable(await admin.get(NAMESPACES, { name: namespace }))).toEqual(settable(original));
    expect(await admin.get(SERVICE_ACCOUNTS, account.metadata)).toMatchObject(account);
    expect(settable(await get('Secret', 'key'))).toEqual(settable(secret));
    expect((await get('ConfigMap', 'dependent'))?.metadata.ownerReferences).toMatchObject([
      { uid: (await get('Deployment', 'web'))?.metadata.uid },
    ]);
    await admin.patch(NAMESPACES, { name: namespace }, { metadata: { annotations: null } });
  });

  test('that waits for its owner still comes before its contents, and they keep their order', async () => {
    const { namespace, plant, get, expire, json, due } = await scene();
    const parent = await admin.create(NAMESPACES, { metadata: { name: `${namespace}-parent`, ...due } });
    await admin.patch(NAMESPACES, { name: namespace }, { metadata: { ...due, ...ownedBy(parent, false) } });
    for (const kind of ['NetworkPolicy', 'Deployment'] as const) await plant(kind, 'web');
    const runId = await expire();
    for (const name of [namespace, parent.metadata.name])
      await expect.poll(() => admin.get(NAMESPACES, { name })).toBeUndefined();

    proxy.intercept(({ method, path: url }) =>
      method === 'POST' && url.endsWith('networkpolicies') ? { status: 403 } : undefined,
    );
    expect(verdicts((await json('restore', '--run', runId, '--apply')).report)).toMatchObject({
      [`Namespace/${namespace}`]: 'done',
      'NetworkPolicy/web': 'failed',
      'Deployment/web': 'held',
    });
    proxy.reset();
    await json('restore', '--run', runId, '--apply');
    expect(await get('Deployment', 'web')).toBeDefined();
  });

  /** A scene whose namespace can be swept away, with what it holds. */
  async function doomed() {
    const made = await scene({ kinds: ['ns', 'cm', 'pvc', 'widgets'] });
    const key = { name: made.namespace };
    async function expireNamespace() {
      await admin.patch(NAMESPACES, key, { metadata: { annotations: EXPIRED } });
      await made.expire();
      await expect.poll(() => admin.get(NAMESPACES, key)).toBeUndefined();
    }
    onTestFinished(async () => {
      if (await admin.get(NAMESPACES, key)) await admin.patch(NAMESPACES, key, { metadata: { annotations: null } });
    });
    return { ...made, expireNamespace };
  }

  test('brings back the children that no controller would make again', async () => {
    const { namespace, plant, json, expireNamespace } = await doomed();
    const driver = await plant('Pod', 'driver', {}, { status: { phase: 'Succeeded' } });
    await plant('ConfigMap', 'of-driver', ownedBy(driver));
    await plant('PersistentVolumeClaim', 'driver-scratch', ownedBy(driver));
    // No controller here would lift the protection that a claim is given.
    const claim = { namespace, name: 'driver-scratch' };
    await admin.patch(SAMPLES.PersistentVolumeClaim.resource, claim, { metadata: { finalizers: null } });
    const job = await plant('Job', 'job');
    await plant('ConfigMap', 'of-job', ownedBy(job));
    await plant('Pod', 'of-job', ownedBy(job));
    await plant('Service', 'of-widget', ownedBy(await plant('Widget', 'widget')));
    await expireNamespace();
    expect(verdicts((await json('restore', `ns/${namespace}`, '--apply')).report)).toMatchObject({
      'PersistentVolumeClaim/driver-scratch': 'skipped',
      'Pod/of-job': 'skipped',
      'Service/of-widget': 'skipped',
    });
    expect(await admin.names(CONFIG_MAPS, { namespace })).toEqual(['of-driver', 'of-job']);
    await json('restore', 'svc/of-widget', '-n', namespace, '--apply');
    expect(await admin.names(SERVICES, { namespace })).toEqual(['of-widget']);
  });

  test('64-bit integers come back to the digit, in it or alone', async () => {
    const { namespace, plant, json, due, expire, expireNamespace } = await doomed();
    const spec = { id: 9_007_199_254_740_993n, least: [-(2n ** 63n)], text: ':90071992547409930', half: 0.5 };
    await plant('Widget', 'alone', due, { spec });
    await plant('Widget', 'inside', {}, { spec });
    await expire();
    await expireNamespace();
    for (const name of [`ns/${namespace}`, 'widget/alone']) await json('restore', name, '--apply');
    for (const name of ['alone', 'inside']) {
      const url = `/apis/example.com/v1/namespaces/${namespace}/widgets/${name}`;
      const { body } = await admin.connection.send({ what: 'get', path: url, signal: new AbortController().signal });
      expect(String(body)).toContain(
        '"spec":{"half":0.5,"id":9007199254740993,"least":[-9223372036854775808],"text":":90071992547409930"}',
      );
    }
  });

  test('an object that went with it is newer than its own earlier delete, and is not planned without it', async () => {
    const { namespace, plant, get, json, run, due, store, expire, expireNamespace } = await doomed();
    await plant('ConfigMap', 'twice', due, { data: { text: 'old' } });
    await expire();
    await plant('ConfigMap', 'twice', {}, { data: { text: 'new' } });
    await expireNamespace();
    expect((await run('history', 'cm/twice', '-n', namespace, '-o', 'json')).json().entries).toMatchObject([
      { object: { kind: 'Namespace' } },
      { object: { kind: 'ConfigMap' } },
    ]);
    for (const flags of [[], ['--apply']]) {
      expect(await json('restore', 'cm/twice', ...flags)).toMatchObject({
        status: 1,
        report: { findings: [{ outcome: 'held', why: expect.stringContaining('Its namespace does not exist') }] },
      });
    }
    expect(await store.list('state', 'restored/')).toEqual([]);
    await admin.createNamespace(namespace);
    await run('restore', 'cm/twice', '--apply', '--merge');
    expect(await get('ConfigMap', 'twice')).toMatchObject({ data: { text: 'new' } });
  });

  test.each([
    [{}, 'done', [{ name: 'key' }]],
    [{ imagePullSecrets: [{ name: 'theirs' }] }, 'exists', [{ name: 'theirs' }]],
  ])('after an interrupted restore, a default account with %j is %s', async (fields, verdict, imagePullSecrets) => {
    const { namespace, json, expireNamespace } = await doomed();
    const metadata = { namespace, name: 'default' };
    await admin.create(SERVICE_ACCOUNTS, { metadata, imagePullSecrets: [{ name: 'key' }] });
    await expireNamespace();
    await admin.createNamespace(namespace);
    await admin.create(SERVICE_ACCOUNTS, { metadata, ...fields });
    const { report } = await json('restore', `ns/${namespace}`, '--apply', '--merge');
    expect(verdicts(report)['ServiceAccount/default']).toBe(verdict);
    expect(await admin.get(SERVICE_ACCOUNTS, metadata)).toMatchObject({ imagePullSecrets });
  });

  test('is not restored while it is still going', async () => {
    const { namespace, plant, expire, json, due } = await scene();
    await plant('ConfigMap', 'slow', { finalizers: ['example.com/hold'] });
    await admin.patch(NAMESPACES, { name: namespace }, { metadata: due });
    await expire();
    proxy.reset();
    expect(await json('restore', `ns/${namespace}`, '--apply')).toMatchObject({
      status: 1,
      stderr: expect.stringContaining('still under way'),
    });
    expect(proxy.writes()).toEqual([]);
  });

  test('an owner that is gone is dropped, so the garbage collector leaves the object alone', async () => {
    const { namespace, plant, get, expire, json, due } = await scene();
    const owner = await plant('Deployment', 'owner');
    await plant('ConfigMap', 'dependent', { ...due, ...ownedBy(owner, false) });
    await expire();
    await admin.delete(SAMPLES.Deployment.resource, { namespace, name: 'owner' });
    expect((await json('restore', 'cm/dependent', '--apply')).report.findings).toMatchObject([
      { outcome: 'done', why: expect.stringContaining('owner') },
    ]);
    expect((await get('ConfigMap', 'dependent'))?.metadata).not.toHaveProperty('ownerReferences');
  });
});
