import { execFile } from 'node:child_process';
import { writeFile } from 'node:fs/promises';
import { promisify } from 'node:util';
import { beforeEach, describe, expect, onTestFinished, test } from 'vitest';
import { BUILT_IN_KINDS } from '../../lib/kube/built-in-kinds.ts';
import { isTerminating } from '../../lib/kube/objects.ts';
import { CRDS, NAMESPACES, SECRETS, VOLUMES } from '../../lib/kube/resources.ts';
import { installCrds, minimalCrd } from '../../lib/sandbox/crds.ts';
import { startBed } from '../support/bed.ts';
import { CLI, cli } from '../support/cli.ts';
import { helmFor } from '../support/helm.ts';
import { has } from '../support/programs.ts';
import { scratchFolder } from '../support/scratch.ts';
import { KEYS, startOnTerminal } from '../support/terminal.ts';
import { SAMPLES } from '../support/workloads.ts';

const bed = await startBed({ fewKinds: true });
const { admin, proxy } = bed;

const KEEP = { annotations: { 'caretaker/keep': 'true' } };
let namespace = '';
let target: string[] = [];
let serial = 0;

beforeEach(async () => {
  await admin.createNamespace((namespace = `shop-${++serial}`));
  target = ['--kubeconfig', bed.kubeconfig, '--state', scratchFolder()];
});

const kindOf = (kind: string) => BUILT_IN_KINDS.find((each) => each.kind === kind)!;
const keyOf = (kind: string, name: string) => ({ name, namespace: kindOf(kind).namespaced ? namespace : undefined });
const create = (kind: string, name: string, body: object = {}, metadata: object = {}) =>
  admin.create(kindOf(kind), { ...body, metadata: { ...keyOf(kind, name), ...metadata } });
const exists = async (kind: string, name: string) => {
  const found = await admin.reader.getMetadata(kindOf(kind), keyOf(kind, name));
  return found !== undefined && !isTerminating(found);
};
const podWith = (volume: object) => ({ spec: { ...SAMPLES.Pod.fields.spec, volumes: [{ name: 'it', ...volume }] } });

const caretaker = (...args: string[]) => cli([...args, ...target]);
async function remove(...args: string[]) {
  const { status, stderr, json } = await caretaker('delete', ...args, '-n', namespace, '-o', 'json');
  const { findings } = json().runs[0];
  const fates = findings.map(
    ({ verdict, outcome, why }) => why ?? (outcome === 'terminating' ? 'done' : outcome) ?? verdict,
  );
  return { status, stderr, findings, fates };
}

/** Runs, in a shell, the command that follows these words. */
function paste(text: string, lead: string) {
  const command = new RegExp(`${lead}:? \`?(caretaker [^\`\n]*)`).exec(text)![1]!;
  const define = `caretaker() { "${process.execPath}" "${CLI}" "$@"; }`;
  return promisify(execFile)('sh', ['-c', `${define}; ${command}`]);
}

test('it previews, deletes and undoes with no configuration, by the commands that it prints', async () => {
  await create('Secret', 'key', SAMPLES.Secret.fields);
  await create('ClusterRole', "it's odd");
  const { data } = (await admin.get(SECRETS, keyOf('Secret', 'key')))!;

  const preview = await caretaker('delete', 'Secrets/key', 'secret/key', "clusterrole/it's odd", '-n', namespace);
  expect(preview, preview.stderr).toMatchObject({ status: 0, stdout: expect.stringContaining('2 planned') });
  expect(proxy.writes()).toEqual([]);
  const applied = await paste(preview.stderr, 'To carry it out');
  expect([await exists('Secret', 'key'), await exists('ClusterRole', "it's odd")]).toEqual([false, false]);
  expect((await caretaker('history', '--job', 'delete')).stdout).toContain(`Secret ${namespace}/key`);
  expect(await remove('secret/key', '--apply')).toMatchObject({ status: 0, fates: ['gone'] });

  await paste(applied.stderr, 'To undo it');
  expect(await admin.get(SECRETS, keyOf('Secret', 'key'))).toMatchObject({ data });
  expect(await exists('ClusterRole', "it's odd")).toBe(true);
  expect(await remove('secret/key', '--apply')).toMatchObject({ status: 0, fates: ['done'] });
});

test("a name that is one kind's plural and another's own is refused, with the spelling of each", async () => {
  const kinds = [
    ['Setting', 'settings'],
    ['Settings', 'settingses'],
  ].map(([kind, plural]) => ({ apiVersion: 'twins.example.com/v1', kind: kind!, plural: plural! }));
  const crds = kinds.map((kind) => minimalCrd(kind));
  // The server wants no singular that is another kind's plural.
  Object(crds[1]!.spec).names.singular = 'settingsone';
  await installCrds(admin, crds);
  expect(await caretaker('delete', 'settings/prod', '-n', namespace, '--apply')).toMatchObject({
    status: 2,
    stderr: expect.stringMatching(/setting\.twins\.example\.com\s+or\s+settingses\.twins\.example\.com/),
  });
});

test('a slip in a kind deletes nothing, and one in a name fails the command', async () => {
  await create('ConfigMap', 'old');
  for (const slip of ['confgmap/x', 'old'])
    expect((await caretaker('delete', 'cm/old', slip, '-n', namespace, '--apply')).status).toBe(2);
  expect(proxy.writes()).toEqual([]);
  expect(await remove('cm/old', 'cm/olde', '--apply')).toMatchObject({ status: 1, fates: ['done', 'missing'] });
});

test("what is kept, protected or the cluster's own is held, whatever the flags", async () => {
  await create('ConfigMap', 'kept', {}, KEEP);
  await create('Node', 'worker');
  const names = [
    'cm/kept',
    `ns/${namespace}`,
    'ns/kube-public',
    'ns/default',
    'clusterrole/view',
    'apiservice/v1.apps',
    'no/worker',
  ];
  const { status, fates } = await remove(...names, '--in-use', '--apply');
  const causes = [
    /is marked/,
    /holds ConfigMap.*is marked/,
    /protected/,
    /protected/,
    /cluster itself/,
    /cluster itself/,
    /Drain it/,
  ];
  expect({ status, fates }).toEqual({ status: 1, fates: causes.map((cause) => expect.stringMatching(cause)) });
  expect(proxy.writes()).toEqual([]);
});

test('a configuration can protect a namespace and keep Secrets out of backups, but its modes and budgets do not count', async () => {
  await admin.createNamespace('vault');
  await create('Secret', 'key', SAMPLES.Secret.fields);
  const expiry = { mode: 'off', backupSecrets: false, maxDeletesPerHour: 0 };
  target = ['--config', bed.configFile({ expiry, unused: { protectedNamespaces: ['vault'] } })];
  expect((await remove('secret/key', 'ns/vault', '--apply')).findings).toMatchObject([
    { outcome: 'done', irreversible: true },
    { outcome: 'held', why: 'The namespace vault is protected.' },
  ]);
});

test("the cluster's pause annotation stops it", async () => {
  const pause = (why: string | null) =>
    admin.patch<unknown>(NAMESPACES, { name: 'default' }, { metadata: { annotations: { 'caretaker/paused': why } } });
  await create('ConfigMap', 'old');
  await pause('incident');
  onTestFinished(async () => {
    await pause(null);
  });
  expect(await remove('cm/old', '--apply')).toMatchObject({ status: 1, findings: [{ heldBy: 'pause' }] });
  expect(proxy.writes()).toEqual([]);
});

describe('users', () => {
  test('hold an object, unless --in-use is given', async () => {
    await create('ConfigMap', 'settings');
    await create('Pod', 'web', podWith({ configMap: { name: 'settings' } }));
    expect((await remove('cm/settings', '--apply')).fates).toEqual([
      expect.stringMatching(/in use by Pod .*web.*--in-use/),
    ]);
    expect((await remove('cm/settings', '--in-use', '--apply')).findings).toMatchObject([
      { outcome: 'done', reason: expect.stringContaining('It is used by Pod') },
    ]);
  });

  test('that are named too go first, and one that is held keeps what it uses', async () => {
    await create('PersistentVolumeClaim', 'data', SAMPLES.PersistentVolumeClaim.fields);
    await create('Pod', 'db', podWith({ persistentVolumeClaim: { claimName: 'data' } }));
    await create('Service', 'hooks', { spec: { ports: [{ port: 443 }] } });
    const clientConfig = { service: { namespace, name: 'hooks' } };
    const webhook = { name: 'a.example.com', clientConfig, sideEffects: 'None', admissionReviewVersions: ['v1'] };
    await create('ValidatingWebhookConfiguration', 'hooks', { webhooks: [webhook] });
    await create('ConfigMap', 'settings');
    await create('Pod', 'web', podWith({ configMap: { name: 'settings' } }), KEEP);
    expect((await remove('pvc/data', 'svc/hooks', '--in-use')).fates).toEqual([
      expect.stringContaining('is mounted by'),
      expect.stringContaining('fails closed'),
    ]);

    const names = ['pvc/data', 'po/db', 'svc/hooks', 'validatingwebhookconfiguration/hooks', 'cm/settings', 'po/web'];
    const { fates } = await remove(...names, '--apply');
    expect(fates.slice(0, 4)).toEqual(['done', 'done', 'done', 'done']);
    const deleted = proxy.writes().flatMap(({ method, path }) => (method === 'DELETE' ? path.split('/').at(-2) : []));
    expect(new Set(deleted.slice(2))).toEqual(new Set(['persistentvolumeclaims', 'services']));
    expect(await exists('ConfigMap', 'settings')).toBe(true);
  });

  test('in a cycle go together, and stay together if one is needed', async () => {
    for (const [name, peer] of [
      ['ring-one', 'ring-two'],
      ['ring-two', 'ring-one'],
    ] as const)
      await create('ConfigMap', name, {}, { annotations: { 'example.com/peer-configmap': peer } });
    await create('Pod', 'web', podWith({ configMap: { name: 'ring-one' } }), KEEP);
    expect((await remove('cm/ring-two')).fates).toEqual([expect.stringContaining('in use by ConfigMap')]);
    expect((await remove('cm/ring-one', 'cm/ring-two', 'po/web', '--apply')).fates).not.toContain('done');
    await admin.destroy(kindOf('Pod'), keyOf('Pod', 'web'));
    expect(await remove('cm/ring-one', 'cm/ring-two', '--apply')).toMatchObject({ status: 0, fates: ['done', 'done'] });
  });
});

test('a CRD goes with its resources only when asked, and never past a finalizer', async () => {
  const gadgets = { apiVersion: 'example.com/v1', kind: 'Gadget', plural: 'gadgets' };
  const key = { namespace, name: 'one' };
  await installCrds(admin, [minimalCrd(gadgets)]);
  await admin.create(gadgets, { metadata: { ...key, finalizers: ['example.com/cloud'] }, spec: { size: 3 } });
  const args = ['crd/gadgets.example.com', '--apply'];
  expect((await remove(...args, '--with-resources')).fates).toEqual([expect.stringContaining('finalizer of Gadget')]);
  await admin.patch(gadgets, key, { metadata: { finalizers: null } });
  expect((await remove(...args)).fates).toEqual([expect.stringContaining('add --with-resources')]);

  const { stderr, fates } = await remove(...args, '--with-resources');
  expect(fates).toEqual(['done']);
  await expect.poll(() => admin.names(CRDS)).not.toContain('gadgets.example.com');
  await paste(stderr, 'To undo it');
  expect(await admin.get(gadgets, key)).toMatchObject({ spec: { size: 3 } });
});

test("the command for a dead operator's resource works when pasted, though its sibling names it", async () => {
  const sites = { apiVersion: 'dead.example.com/v1', kind: 'Site', plural: 'sites' };
  const builds = { apiVersion: 'auto.dead.example.com/v1', kind: 'Build', plural: 'builds' };
  await installCrds(admin, [minimalCrd(sites), minimalCrd(builds)]);
  for (const name of ['storefront', 'blog']) await admin.create(sites, { metadata: { namespace, name } });
  await admin.create(builds, { metadata: { namespace, name: 'nightly' }, spec: { siteName: 'storefront' } });

  const { findings } = (await caretaker('sweep', 'unused', '-o', 'json')).json().runs[0];
  const adviceOn = (name: string) => findings.find(({ object }) => object.name === name)!.reason;
  expect(adviceOn('blog')).not.toContain('--in-use');
  await paste(adviceOn('storefront').replace(/`\./, ` --apply ${target.join(' ')}\``), 'no longer needed');
  expect(await admin.names(sites, { namespace })).toEqual(['blog']);
  expect(await admin.names(builds, { namespace })).toEqual(['nightly']);
});

test("the command for an abandoned install's leftovers works when pasted", async () => {
  await installCrds(admin, [minimalCrd({ apiVersion: 'db.acme.io/v1', kind: 'Dump', plural: 'dumps' })]);
  const service = { namespace: 'acme-system', name: 'hooks' };
  await create('ClusterRole', 'acme', { rules: [{ apiGroups: ['db.acme.io'], resources: ['*'], verbs: ['*'] }] });
  await create('ClusterRoleBinding', 'acme', {
    roleRef: { kind: 'ClusterRole', name: 'acme' },
    subjects: [{ kind: 'ServiceAccount', namespace: service.namespace, name: 'operator' }],
  });
  const webhook = {
    name: 'db.acme.io',
    clientConfig: { service },
    sideEffects: 'None',
    admissionReviewVersions: ['v1'],
  };
  await create('MutatingWebhookConfiguration', 'acme', { webhooks: [webhook] });
  const api = 'v1.stats.acme.io';
  await create('APIService', api, {
    spec: {
      group: 'stats.acme.io',
      version: 'v1',
      service,
      groupPriorityMinimum: 100,
      versionPriority: 100,
      insecureSkipTLSVerify: true,
    },
  });
  onTestFinished(() => admin.delete(kindOf('APIService'), { name: api }));

  const { findings } = (await caretaker('sweep', 'unused', '-o', 'json')).json().runs[0];
  const { reason, evidence } = findings.find(({ verdict }) => verdict === 'abandoned');
  expect(evidence.leftovers).toHaveLength(5);
  await paste((await paste(reason, 'remove the leftovers')).stderr, 'To carry it out');
  for (const { kind, name } of evidence.leftovers) expect(await exists(kind, name), `${kind} ${name}`).toBe(false);
});

test('CRDs that are named first do not hold the deletes after them', async () => {
  const kinds = ['Ant', 'Bee', 'Cat', 'Dog', 'Eel', 'Fox', 'Gnu'].map((kind) => ({
    apiVersion: 'zoo.example.com/v1',
    kind,
    plural: `${kind.toLowerCase()}s`,
  }));
  const crds = kinds.map((kind) => minimalCrd(kind));
  await installCrds(admin, crds);
  const names = [...crds.map(({ metadata }) => `crd/${metadata.name}`), `ns/${namespace}`];
  expect(await remove(...names, '--apply')).toMatchObject({ status: 0, fates: names.map(() => 'done') });
  expect(await exists('Namespace', namespace)).toBe(false);
  const served = async () => (await admin.reader.discover()).resources.map(({ apiVersion }) => apiVersion);
  await expect.poll(served).not.toContain('zoo.example.com/v1');
});

test('a disk goes to the bin, and the command that is printed frees it', async () => {
  const { spec } = SAMPLES.PersistentVolumeClaim.fields;
  const claim = await create('PersistentVolumeClaim', 'data', {
    spec: { ...spec, volumeName: 'disk' },
    status: { phase: 'Bound' },
  });
  await create('PersistentVolume', 'disk', {
    spec: {
      accessModes: spec.accessModes,
      capacity: { storage: '512Gi' },
      csi: { driver: 'disk.csi.azure.com', volumeHandle: 'disk' },
      persistentVolumeReclaimPolicy: 'Delete',
      claimRef: { namespace, name: 'data', uid: claim.metadata.uid },
    },
    status: { phase: 'Bound' },
  });
  const policy = async () => (await admin.get(VOLUMES, { name: 'disk' }))!.spec;

  const { stderr } = await remove('pvc/data', '--apply');
  expect(stderr).toMatch(/The bin keeps 1 disk.*\$\d+ a month/);
  expect(await policy()).toMatchObject({ persistentVolumeReclaimPolicy: 'Retain' });
  expect((await remove('pv/disk', '--apply')).fates).toEqual(['Its claim has not released it.']);

  await admin.destroy(kindOf('PersistentVolumeClaim'), claim.metadata);
  await admin.patch(VOLUMES, { name: 'disk' }, { status: { phase: 'Released' } }, 'status');
  expect((await paste(stderr, 'for good')).stdout).toContain('Irreversible');
  expect(await policy()).toMatchObject({ persistentVolumeReclaimPolicy: 'Delete' });
});

describe.runIf(has('helm'))('a release of the real Helm', () => {
  test('that was left half deleted shows in status, is finished by its own command alone, and comes back whole', async () => {
    const tool = await helmFor(bed.plane.kubeconfig);
    const helm = (...args: string[]) => tool.helm(...args, '--namespace', namespace);
    await helm('install', 'web', await tool.createChart('web'));
    await create('ConfigMap', 'other');
    proxy.intercept(({ method, path, body }) =>
      method === 'DELETE' && path.includes('/secrets/') && !body.includes('dryRun') ? { status: 403 } : undefined,
    );
    expect((await remove('helm-release/web', '--apply')).status).toBe(1);
    proxy.reset();
    expect(await exists('Deployment', 'web')).toBe(false);

    expect((await remove('cm/other', '--apply')).fates).toEqual(['done']);
    const { stdout } = await caretaker('status');
    expect(stdout).toContain('UNFINISHED');
    const finished = await paste(stdout, 'To finish it');
    expect(await helm('list', '--short')).toBe('');
    expect((await caretaker('status')).stdout).not.toContain('UNFINISHED');

    await paste(finished.stderr, 'To undo it');
    expect([await helm('list', '--short'), await exists('Deployment', 'web')]).toEqual(['web\n', true]);
  });
});

describe('sweep --pick', () => {
  const pick = () => startOnTerminal(['sweep', 'unused', '--pick', '-n', namespace, ...target]);
  const left = () => admin.names(kindOf('ConfigMap'), { namespace });
  beforeEach(async () => {
    for (const name of ['first', 'second', 'third']) await create('ConfigMap', name);
  });

  test('deletes only what was ticked and previewed', async () => {
    const terminal = await pick();
    await terminal.answer('Tick what to delete', KEYS.down, KEYS.tick, KEYS.down, KEYS.tick, KEYS.enter);
    await terminal.answer('Delete the 2 objects');
    await admin.destroy(kindOf('ConfigMap'), keyOf('ConfigMap', 'third'));
    await create('ConfigMap', 'third');
    await terminal.answer('[y/N]', 'y', KEYS.enter);
    expect(await terminal.ended).toMatchObject({ status: 1, screen: expect.stringContaining('has taken its name') });
    expect(await left()).toEqual(['first', 'third']);
  });

  test('leaves an object that takes the name of a finding while the list is open', async () => {
    const terminal = await pick();
    await terminal.answer('Tick what to delete');
    await admin.destroy(kindOf('ConfigMap'), keyOf('ConfigMap', 'third'));
    await create('ConfigMap', 'third');
    await terminal.answer('Tick what to delete', KEYS.all, KEYS.enter);
    await terminal.answer('[y/N]', 'y', KEYS.enter);
    expect(await terminal.ended).toMatchObject({ status: 1, screen: expect.stringContaining('has taken its name') });
    expect(await left()).toEqual(['third']);
  });

  test.each([[['third']], [['first', 'second', 'third']]])('fails if its preview holds the ticks %j', async (kept) => {
    const terminal = await pick();
    await terminal.answer('Tick what to delete');
    for (const name of kept) await admin.patch(kindOf('ConfigMap'), keyOf('ConfigMap', name), { metadata: KEEP });
    await terminal.answer('Tick what to delete', KEYS.all, KEYS.enter);
    if (kept.length < 3) await terminal.answer('[y/N]', 'y', KEYS.enter);
    expect(await terminal.ended).toMatchObject({ status: 1, screen: expect.stringContaining('did not go') });
    expect(await left()).toEqual(kept);
  });

  test.each(['Tick what to delete', '[y/N]'])(
    'leaves a workload that is scaled up at the prompt "%s"',
    async (prompt) => {
      const { spec } = SAMPLES.Deployment.fields;
      await create('Deployment', 'web', { spec: { ...spec, replicas: 0 } });
      // It is then dangling, which is a finding too, but not the one that was ticked.
      const template = { ...spec.template, spec: podWith({ secret: { secretName: 'absent' } }).spec };
      const terminal = await pick();
      for (const [shown, key] of Object.entries({ 'Tick what to delete': KEYS.all, '[y/N]': 'y' })) {
        await terminal.answer(shown);
        if (shown === prompt)
          await admin.patch(kindOf('Deployment'), keyOf('Deployment', 'web'), { spec: { ...spec, template } });
        await terminal.answer(shown, key, KEYS.enter);
      }
      expect(await terminal.ended).toMatchObject({ status: 1, screen: expect.stringContaining('a second sweep') });
      expect([await exists('Deployment', 'web'), await left()]).toEqual([true, []]);
    },
  );

  test('leaves an object whose ticked finding has lapsed, though it has another', async () => {
    const expiring = (date: string) => ({ annotations: { 'caretaker/expires': date } });
    await create('ConfigMap', 'due', {}, expiring('2020-01-01'));
    const terminal = await startOnTerminal(['sweep', 'expiry', 'unused', '--pick', '-n', namespace, ...target]);
    await terminal.answer('Tick what to delete', KEYS.tick, KEYS.enter);
    await terminal.answer('Delete the 1 object');
    await admin.patch(kindOf('ConfigMap'), keyOf('ConfigMap', 'due'), { metadata: expiring('2099-01-01') });
    await terminal.answer('[y/N]', 'y', KEYS.enter);
    expect(await terminal.ended).toMatchObject({ status: 1, screen: expect.stringContaining('a second sweep') });
    expect(await left()).toContain('due');
  });

  test.runIf(has('helm'))('leaves a release that is upgraded while the question is open', async () => {
    const tool = await helmFor(bed.plane.kubeconfig);
    const helm = (...args: string[]) => tool.helm(...args, '--namespace', namespace);
    const chart = await tool.createChart('web');
    await helm('install', 'web', chart, '--labels', 'caretaker/ttl=1ms');
    const config = `${scratchFolder()}/caretaker.json`;
    const jobs = { expiry: { kinds: ['helm-releases'] } };
    await writeFile(
      config,
      JSON.stringify({ clusters: [{ name: 'bed', kubeconfig: { path: bed.kubeconfig }, jobs }] }),
    );

    const terminal = await startOnTerminal([
      'sweep',
      'expiry',
      '--pick',
      '-n',
      namespace,
      '--config',
      config,
      ...target.slice(2),
    ]);
    await terminal.answer('Tick what to delete', KEYS.all, KEYS.enter);
    await terminal.answer('Delete the 1 object');
    await helm('upgrade', 'web', chart, '--history-max', '1');
    await terminal.answer('[y/N]', 'y', KEYS.enter);
    expect(await terminal.ended).toMatchObject({ status: 1, screen: expect.stringContaining('deployed again') });
    expect([await helm('list', '--short'), await exists('Deployment', 'web')]).toEqual(['web\n', true]);
  });

  test.each([
    ['no yes', KEYS.enter],
    ['Ctrl-C', KEYS.interrupt],
  ])('deletes nothing on %s', async (_, key) => {
    const terminal = await pick();
    await terminal.answer('Tick what to delete', KEYS.all, KEYS.enter);
    await terminal.answer('[y/N]', key);
    expect(await terminal.ended).toMatchObject({ status: 0, screen: expect.stringContaining('Nothing was deleted') });
    expect(proxy.writes()).toEqual([]);
  });

  test('refuses a pipe', async () => {
    expect(await caretaker('sweep', '--pick')).toMatchObject({
      status: 2,
      stderr: expect.stringContaining('needs a terminal'),
    });
  });
});
