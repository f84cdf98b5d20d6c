import { describe, expect, onTestFinished, test } from 'vitest';
import { DAY, HOUR, isoTime } from '../../lib/base/time.ts';
import { NAMESPACES, PODS, SECRETS, SERVICE_ACCOUNTS, SERVICES } from '../../lib/kube/resources.ts';
import { HAS_CONTROLLERS, sweep, startBed } from '../support/bed.ts';
import { cli } from '../support/cli.ts';
import { storedRecords, storedText } from '../support/records.ts';
import { grantOnly } from '../support/roles.ts';
import { scratchFile } from '../support/scratch.ts';
import { EXPIRED, ownedBy, SAMPLES, WIDGET_CRD } from '../support/workloads.ts';
import { kindOf, sceneOn } from '../undo/scene.ts';

const bed = await startBed({ controllers: 'all', crds: [WIDGET_CRD] });
const { admin, proxy } = bed;

const REPLICA_SETS = SAMPLES.ReplicaSet.resource;
const SLICES = kindOf('discovery.k8s.io/v1', 'EndpointSlice');
const WEBHOOKS = kindOf('admissionregistration.k8s.io/v1', 'ValidatingWebhookConfiguration');
const KEPT = { annotations: { 'caretaker/keep': 'true' } };
const MARKED = { annotations: EXPIRED };
const heldFor = (why: string | RegExp, heldBy = 'guard') => [
  { outcome: 'held', heldBy, why: expect.stringMatching(why) },
];

/** A scene whose sweeps cover only its own namespace, so that markers left by one test do not reach the next. */
async function scene(settings: object = {}, { readSecrets = true, ...options }: Record<string, unknown> = {}) {
  const base = await sceneOn(bed, { kinds: ['ns', 'cm', 'deploy', 'svc', 'jobs', 'widgets'], ...settings }, options);
  const { caretaker, namespace } = base;
  const cluster = { ...caretaker.clusters[0]!, readSecrets: readSecrets === true };
  return {
    ...base,
    expire: () => sweep(caretaker, 'expiry', { cluster, namespace }),
    names: (resource) => admin.names(resource, { namespace }),
  };
}

describe.runIf(HAS_CONTROLLERS)('what is in use', () => {
  test.each([
    ['an Ingress', 'Ingress', { spec: { tls: [{ secretName: 'web' }], ...SAMPLES.Ingress.fields.spec } }],
    ['a custom resource', 'Widget', { spec: { credentials: { name: 'web' }, upstream: 'http://web:80' } }],
  ] as const)('a rule holds a Secret and a Service that %s names', async (_, kind, fields) => {
    const { plant, get, expire, due } = await scene({ kinds: ['secrets', 'svc'], backupSecrets: true });
    await Promise.all([plant('Secret', 'web', due), plant('Service', 'web', due), plant(kind, 'user', {}, fields)]);
    const [hold] = heldFor(new RegExp(`in use by ${kind} \\S+/user`));
    expect((await expire()).findings).toMatchObject([hold, hold]);
    expect([await get('Secret', 'web'), await get('Service', 'web')]).not.toContain(undefined);
  });

  test('a rule holds an owner whose dependent something else uses', async () => {
    const { plant, expire, due } = await scene();
    await plant('ConfigMap', 'settings', ownedBy(await plant('ConfigMap', 'owner', due)));
    await plant('Widget', 'user', {}, { spec: { configMap: 'settings' } });
    expect((await expire()).findings).toMatchObject(
      heldFor(/would take ConfigMap \S+\/settings, which is in use by Widget/),
    );
  });

  test.each(['a marker', 'a rule'])("a fail-closed webhook holds its Service's namespace, due by %s", async (cause) => {
    const { namespace, plant, doom, expire, isThere } = await scene();
    await plant('Service', 'policy');
    const webhook = {
      name: 'policy.example.com',
      clientConfig: { service: { namespace, name: 'policy' } },
      rules: [{ apiGroups: ['none.example.com'], apiVersions: ['v1'], operations: ['CREATE'], resources: ['things'] }],
      sideEffects: 'None',
      admissionReviewVersions: ['v1'],
    };
    const metadata = { name: `policy-${namespace}` };
    await admin.create(WEBHOOKS, { metadata, webhooks: [webhook] });
    onTestFinished(() => admin.delete(WEBHOOKS, metadata));
    await (cause === 'a rule' ? doom() : admin.patch(NAMESPACES, { name: namespace }, { metadata: MARKED }));
    expect([(await expire()).findings, await isThere()]).toMatchObject([heldFor(metadata.name), true]);

    await admin.patch(WEBHOOKS, metadata, { webhooks: [{ ...webhook, failurePolicy: 'Ignore' }] });
    expect([(await expire()).findings, await isThere()]).toMatchObject([[{ outcome: 'terminating' }], false]);
  });
});

describe.runIf(HAS_CONTROLLERS)('what could not be read', () => {
  const NARROW = { namespaces: ['get', 'list'], configmaps: ['get', 'list', 'delete'] };

  test("a role that cannot list Deployments holds a rule's delete, and names the right", async () => {
    const { plant, get, expire, due } = await scene({ kinds: ['cm'] }, { unprivileged: true });
    await grantOnly(bed, NARROW);
    await plant('ConfigMap', 'mounted', due);
    const report = await expire();
    expect(report).toMatchObject({
      status: 'partial',
      findings: heldFor(/may be in use, since .*deployments.* could not be listed/, 'fault'),
    });
    expect(await get('ConfigMap', 'mounted')).toBeDefined();
  });

  test.each([
    ['a narrow role', { unprivileged: true }],
    ['readSecrets: false', { readSecrets: false }],
  ])('with %s, an owner goes and its unseen Secret stays', async (_, options) => {
    const { plant, get, expire } = await scene({ kinds: ['cm'] }, options);
    await grantOnly(bed, NARROW);
    await plant('Secret', 'key', { ...KEPT, ...ownedBy(await plant('ConfigMap', 'owner', MARKED)) });
    expect((await expire()).findings).toMatchObject([
      {
        outcome: 'terminating',
        unchecked: expect.arrayContaining(['secrets']),
        reason: expect.stringContaining('left behind'),
      },
    ]);
    await expect.poll(() => get('ConfigMap', 'owner')).toBeUndefined();
    expect((await get('Secret', 'key'))?.metadata.ownerReferences).toBeUndefined();
  });

  test('with readSecrets: false, an account that may have a token holds nothing else', async () => {
    const { namespace, plant, expire, due, get } = await scene({ kinds: ['cm', 'sa'] }, { readSecrets: false });
    await plant('ConfigMap', 'spare', due);
    await admin.create(SERVICE_ACCOUNTS, { metadata: { namespace, name: 'robot', ...due } });
    const { findings, status } = await expire();
    expect(status).toBe('complete');
    expect(findings.filter(({ outcome }) => outcome === 'held')).toMatchObject([{ object: { name: 'robot' } }]);
    await expect.poll(() => get('ConfigMap', 'spare')).toBeUndefined();
  });

  test('with readSecrets: false, a Deployment goes with its pods, even one that was replaced at the last moment', async () => {
    const { namespace, plant, expire, restore, names, get } = await scene({}, { readSecrets: false });
    await plant('Deployment', 'web', MARKED);
    await expect.poll(async () => (await get('Deployment', 'web'))?.status).toMatchObject({ replicas: 3 });
    const [first] = await names(PODS);
    proxy.once(
      ({ method, path, body }) => method === 'DELETE' && path.includes('/replicasets/') && !body.includes('dryRun'),
      async () => {
        await admin.destroy(PODS, { namespace, name: first! });
        await expect.poll(() => names(PODS)).toHaveLength(3);
      },
    );
    const { runId, status } = await expire();
    expect([status, await names(PODS)]).toEqual(['complete', []]);
    await expect.poll(async () => [await names(REPLICA_SETS), await get('Deployment', 'web')]).toEqual([[], undefined]);

    expect((await restore(runId)).status).toBe('complete');
    await expect.poll(async () => [(await names(REPLICA_SETS)).length, (await names(PODS)).length]).toEqual([1, 3]);
  });

  test('a Service leaves no EndpointSlice, and a dependent with a second owner stays', async () => {
    const { plant, get, expire, names } = await scene({}, { readSecrets: false });
    const owners = [await plant('Service', 'web', MARKED), await plant('ConfigMap', 'other')];
    await plant('ConfigMap', 'shared', {
      ownerReferences: owners.flatMap((each) => ownedBy(each, false).ownerReferences),
    });
    await expire();
    await expect.poll(() => names(SERVICES)).toEqual([]);
    expect(await names(SLICES)).toEqual([]);
    expect((await get('ConfigMap', 'shared'))?.metadata.ownerReferences).toMatchObject([{ name: 'other' }]);
  });

  test('a role that may delete a Deployment but not its ReplicaSet holds both', async () => {
    const { plant, get, expire, names } = await scene(
      { kinds: ['deploy'] },
      { unprivileged: true, readSecrets: false },
    );
    await grantOnly(bed, { '*': ['get', 'list'], deployments: ['delete'], pods: ['delete'] });
    await plant('Deployment', 'web', MARKED);
    await expect.poll(() => names(PODS)).toHaveLength(3);
    expect((await expire()).findings).toMatchObject(heldFor(/may not delete replicasets\.apps in \S+\. Grant/));
    expect([proxy.writes(), await get('Deployment', 'web')]).toEqual([[], expect.anything()]);
  });

  test('a custom finalizer holds an owner whose dependents cannot all be seen', async () => {
    const { plant, expire } = await scene({}, { readSecrets: false });
    await plant('Widget', 'database', { ...MARKED, finalizers: ['example.com/cloud'] });
    expect((await expire()).findings).toMatchObject(
      heldFor('neither seen nor backed up, since secrets cannot be listed'),
    );
  });

  test('an object that arrives just before the delete of its namespace is backed up, and comes back', async () => {
    const { namespace, caretaker, plant, get, expireNamespace, restore } = await scene({ kinds: ['ns'] });
    proxy.once(
      ({ method, path }) => method === 'DELETE' && path.endsWith(namespace),
      () => plant('ConfigMap', 'late').then(() => undefined),
    );
    const runId = await expireNamespace();
    expect(await storedText(caretaker.store, 'backups')).toContain('"name":"late"');
    expect([(await restore(runId)).status, await get('ConfigMap', 'late')]).toEqual(['complete', expect.anything()]);
  });
});

describe.runIf(HAS_CONTROLLERS)('what people have asked to keep', () => {
  test('an extension of something in a namespace holds it, until that date', async () => {
    let ahead = 0;
    const { namespace, plant, doom, expire, isThere } = await scene({}, { clock: () => Date.now() + ahead });
    await plant('Deployment', 'web');
    await doom();
    const extended = await cli(['extend', 'deploy/web', '7d', '-n', namespace, '--kubeconfig', bed.kubeconfig]);
    expect(extended.status).toBe(0);
    expect((await expire()).findings).toMatchObject(
      heldFor(/It holds Deployment \S+\/web, which is kept until/, 'keep'),
    );
    ahead = 8 * DAY;
    expect([(await expire()).findings[0]?.outcome, await isThere()]).toEqual(['terminating', false]);
  });

  test('an extension of a namespace covers what is in it', async () => {
    const { namespace, plant, get, expire, due } = await scene();
    await Promise.all([plant('ConfigMap', 'by-rule', due), plant('ConfigMap', 'by-marker', MARKED)]);
    const annotations = { 'caretaker/keep-until': isoTime(Date.now() + DAY) };
    await admin.patch(NAMESPACES, { name: namespace }, { metadata: { annotations } });
    await expire();
    expect([await get('ConfigMap', 'by-rule'), await get('ConfigMap', 'by-marker')]).not.toContain(undefined);
  });

  test("another tool's keep marker in a namespace holds a rule's delete, but not a marker's", async () => {
    const { namespace, plant, doom, expire } = await scene();
    await plant('ConfigMap', 'kept', { annotations: { 'helm.sh/resource-policy': 'keep' } });
    await doom();
    expect((await expire()).findings).toMatchObject(heldFor('helm.sh/resource-policy: keep', 'keep'));
    await admin.patch(NAMESPACES, { name: namespace }, { metadata: MARKED });
    expect((await expire()).findings).toMatchObject([{ outcome: 'terminating' }]);
  });
});

describe.runIf(HAS_CONTROLLERS)('conditions that would be true by accident', () => {
  const ruleWith = (when: string, ttl = '1ms') => ({ name: `for-${ttl}`, kinds: ['secrets'], when, ttl });
  const settings = { kinds: ['secrets'], backupSecrets: true, confirmFor: '0s' };

  test("a Secret's annotation that holds JSON is still there", async () => {
    const rules = [ruleWith('!("example.com/consumers" in annotations)')];
    const { plant, expire, names } = await scene({ ...settings, rules });
    await plant('Secret', 'consumed', { annotations: { 'example.com/consumers': '["web"]' } });
    await plant('Secret', 'spare');
    await expire();
    expect(await names(SECRETS)).toEqual(['consumed']);
  });

  test.each([
    [[ruleWith('has(object.metadata.managedFields)', 'forever'), ruleWith('true')], 'managedFields'],
    [[ruleWith('!has(object.metadata.labels.example__dot__com__slash__pin)')], 'example.com/pin'],
  ])('%j is refused, and deletes nothing', async (rules, words) => {
    const { namespace, plant, names } = await scene();
    await plant('Secret', 'pinned', { labels: { 'example.com/pin': 'yes' } });
    const config = bed.configFile({ expiry: { mode: 'enforce', ...settings, rules } });
    const { status, stderr } = await cli(['sweep', 'expiry', '--apply', '-n', namespace, '--config', config]);
    expect([status, stderr, await names(SECRETS)]).toEqual([2, expect.stringContaining(words), ['pinned']]);
  });
});

describe.runIf(HAS_CONTROLLERS)('plans and notices', () => {
  test('a claim that is added to a namespace after its plan was saved stops the delete', async () => {
    const { namespace, plant, doom, jobs, isThere } = await scene({ extraKinds: ['pvc'] });
    await doom();
    const [config, file] = [['--config', bed.configFile(jobs)], scratchFile('plan.json', '')];
    await cli(['sweep', 'expiry', '-n', namespace, '--out', file, ...config]);
    await plant('PersistentVolumeClaim', 'data');
    const applied = await cli(['apply', file, '-o', 'json', ...config]);
    expect(applied.json().runs[0].findings).toMatchObject([
      { outcome: 'changed', why: expect.stringMatching(/more than was reviewed: PersistentVolumeClaim \S+\/data/) },
    ]);
    expect(await isThere()).toBe(true);
  });

  test('a dependent that is kept during a notice withdraws it, so its release starts a new one', async () => {
    let ahead = 0;
    const { caretaker, plant, get, expire } = await scene({ notice: '1h' }, { clock: () => Date.now() + ahead });
    const child = await plant('ConfigMap', 'child', ownedBy(await plant('ConfigMap', 'owner', MARKED)));
    const keep = (value: string | null) =>
      admin.patch(SAMPLES.ConfigMap.resource, child.metadata, {
        metadata: { annotations: { 'caretaker/keep': value } },
      });
    const holdAt = async (time: number) => {
      ahead = time;
      return (await expire()).findings[0]?.heldBy;
    };
    expect(await holdAt(0)).toBe('notice');
    await keep('true');
    expect(await holdAt(HOUR / 2)).toBe('keep');
    await keep(null);
    expect([await holdAt(2 * HOUR), await get('ConfigMap', 'owner')]).toEqual(['notice', expect.anything()]);
    expect([await holdAt(4 * HOUR), await get('ConfigMap', 'owner')]).toEqual([undefined, undefined]);
    const journal = await storedRecords(caretaker.store, 'journal');
    expect(journal.filter(({ action }) => action === 'notify')).toHaveLength(2);
  });
});
