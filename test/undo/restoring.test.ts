import fc from 'fast-check';
import pMap from 'p-map';
import { describe, expect, test } from 'vitest';
import { CONFIG_MAPS, CRDS, DEPLOYMENTS, NAMESPACES, PODS, SECRETS } from '../../lib/kube/resources.ts';
import { installCrds, minimalCrd } from '../../lib/sandbox/crds.ts';
import { HAS_CONTROLLERS, startBed } from '../support/bed.ts';
import { helmFor } from '../support/helm.ts';
import { isWrite } from '../support/proxy.ts';
import { storedRecords } from '../support/records.ts';
import { ownedBy, SAMPLES, WIDGET_CRD } from '../support/workloads.ts';
import { applyAs, kindOf, outcomesOf, sceneOn } from './scene.ts';

const bed = await startBed({ controllers: 'all', crds: [WIDGET_CRD] });
const { admin, proxy } = bed;
const scene = (settings?: object) => sceneOn(bed, { backupSecrets: true, ...settings });

const ACCOUNTS = kindOf('v1', 'ServiceAccount');
const QUOTAS = kindOf('v1', 'ResourceQuota');
const times = (count: number) => Array.from({ length: count }, (_, index) => index);
const creates = () =>
  proxy.requests.filter((request) => isWrite(request) && request.method === 'POST').map(({ body }) => JSON.parse(body));

// The namespace controller waits five seconds before it starts, so the cases share that wait.
describe.runIf(HAS_CONTROLLERS).concurrent('with the real controllers', () => {
  test('a Helm release can be upgraded, and a field that its chart drops goes', async () => {
    const { namespace, expireNamespace, restore } = await scene();
    const { helm, createChart } = await helmFor(bed.plane.kubeconfig);
    const release = ['web', await createChart('web'), '-n', namespace];
    await helm('install', ...release, '--set', 'podAnnotations.old=yes');
    expect((await restore(await expireNamespace())).status).toBe('complete');

    await helm('upgrade', ...release, '--reset-values', '--set', 'image.tag=2');
    const { template } = Object((await admin.get(DEPLOYMENTS, { namespace, name: 'web' }))?.spec);
    expect([template.spec.containers[0].image, template.metadata.annotations]).toEqual(['nginx:2', undefined]);
    await helm('rollback', 'web', '1', '-n', namespace);
  });

  test('a token Secret comes after its account, and is filled again', async () => {
    const { namespace, plant, get, expireNamespace, restore } = await scene();
    await admin.create(ACCOUNTS, { metadata: { namespace, name: 'robot' }, secrets: [{ name: 'a-token' }] });
    await pMap(times(30), (index) => plant('Secret', `other-${index}`));
    const metadata = { namespace, name: 'a-token', annotations: { 'kubernetes.io/service-account.name': 'robot' } };
    await admin.create(SECRETS, { metadata, type: 'kubernetes.io/service-account-token' });
    expect((await restore(await expireNamespace())).status).toBe('complete');
    await expect.poll(() => get('Secret', 'a-token')).toMatchObject({ data: { token: expect.any(String) } });
  });

  test('a bare pod comes back though admission would now compute other values', async () => {
    const { namespace, plant, get, expireNamespace, restore } = await scene();
    const [priorities, runtimes] = [
      kindOf('scheduling.k8s.io/v1', 'PriorityClass', 'priorityclasses'),
      kindOf('node.k8s.io/v1', 'RuntimeClass', 'runtimeclasses'),
    ];
    const metadata = { name: namespace };
    const define = async (value: number, preemptionPolicy: string) => {
      for (const kind of [priorities, runtimes]) await admin.delete(kind, metadata);
      await admin.create(priorities, { metadata, value, preemptionPolicy });
      await admin.create(runtimes, { metadata, handler: 'kata', overhead: { podFixed: { cpu: `${value}m` } } });
    };
    await define(1, 'Never');
    const spread = {
      maxSkew: 1,
      topologyKey: 'zone',
      whenUnsatisfiable: 'ScheduleAnyway',
      labelSelector: {},
      matchLabelKeys: ['app'],
    };
    const spec = {
      ...SAMPLES.Pod.fields.spec,
      priorityClassName: namespace,
      runtimeClassName: namespace,
      topologySpreadConstraints: [spread],
    };
    await expect.poll(() => plant('Pod', 'bare', { labels: { app: 'web' } }, { spec })).toBeDefined();
    await define(2, 'PreemptLowerPriority');

    expect(outcomesOf(await restore(await expireNamespace()))).toMatchObject({ 'Pod/bare': 'done' });
    expect(await get('Pod', 'bare')).toMatchObject({ spec: { priority: 2, overhead: { cpu: '2m' } } });
  });

  test('what Pod Security refuses gets a hint about that, not about roles, and no grace period', async () => {
    const { namespace, caretaker, plant, expire, restore, due } = await scene({ kinds: ['pods'] });
    await plant('Pod', 'root', due);
    const { runId } = await expire();
    await admin.patch(
      NAMESPACES,
      { name: namespace },
      { metadata: { labels: { 'pod-security.kubernetes.io/enforce': 'restricted' } } },
    );
    await expect
      .poll(() => plant('Pod', `probe-${Date.now()}`).then(() => 'admitted', String))
      .toContain('PodSecurity');
    const [{ outcome, why }] = Object(await restore(runId)).findings;
    expect([outcome, why]).toEqual(['failed', expect.stringContaining('pod-security.kubernetes.io/enforce label')]);
    expect(why).not.toMatch(/roles|credentials/);

    await admin.patch(
      NAMESPACES,
      { name: namespace },
      { metadata: { labels: { 'pod-security.kubernetes.io/enforce': null } } },
    );
    await expect.poll(() => plant('Pod', 'root', due)).toBeDefined();
    expect(outcomesOf(await expire())).toEqual({ 'Pod/root': 'done' });
    expect((await storedRecords(caretaker.store, 'journal'))[0]).toMatchObject({ user: 'admin' });
  });

  const KINDS = {
    ConfigMap: CONFIG_MAPS,
    Secret: SECRETS,
    ServiceAccount: ACCOUNTS,
    Widget: SAMPLES.Widget.resource,
    Deployment: DEPLOYMENTS,
    Service: SAMPLES.Service.resource,
  };
  const recipe = fc.record({
    kind: fc.constantFrom(...Object.keys(KINDS)),
    text: fc.string({ unit: 'grapheme', maxLength: 8 }),
    owner: fc.option(fc.nat()),
    uses: fc.nat(),
    managers: fc.subarray(['helm', 'kubectl', 'argocd'], { minLength: 1 }),
  });

  test.each(
    fc.sample(fc.array(recipe, { minLength: 6, maxLength: 14 }), 5).map((recipes, index) => [index, recipes] as const),
  )('random namespace %i comes back as it was, and its managers can apply again', async (_, recipes) => {
    const { namespace, expireNamespace, restore } = await scene();
    const resourceOf = (index: number) => KINDS[recipes[index]!.kind];
    const read = (index: number) => admin.get(resourceOf(index), { namespace, name: `o${index}` });

    /** The first manager has the object's body and its owner; each has a label of its own. */
    async function applyAll(edition: string) {
      for (const [index, { kind, text, owner, uses, managers }] of recipes.entries()) {
        const name = `o${uses % recipes.length}`;
        const pod = {
          containers: [
            { name: 'c', image: `web:${edition}`, envFrom: [{ configMapRef: { name } }, { secretRef: { name } }] },
          ],
        };
        const body = {
          ConfigMap: { data: { text, edition } },
          Secret: { data: { text: Buffer.from(text + edition).toString('base64') } },
          ServiceAccount: { imagePullSecrets: [{ name }] },
          Widget: { spec: { text, edition } },
          Deployment: {
            spec: {
              replicas: 1,
              selector: { matchLabels: { app: `o${index}` } },
              template: { metadata: { labels: { app: `o${index}` } }, spec: pod },
            },
          },
          Service: { spec: { selector: { app: name, edition }, ports: [{ port: 80 }] } },
        }[kind];
        const owners = owner === null || index === 0 ? {} : ownedBy((await read(owner % index))!, false);
        for (const [rank, manager] of managers.entries()) {
          const metadata = { namespace, name: `o${index}`, labels: { [manager]: edition }, ...(rank === 0 && owners) };
          await applyAs(bed, manager, resourceOf(index), { ...(rank === 0 && body), metadata });
        }
      }
    }

    /** Less what the manual says will differ, with each UID replaced by its object's place. */
    async function snapshot() {
      const objects = (await Promise.all(recipes.map((_recipe, index) => read(index)))).map(Object);
      const comparable = objects.map(({ status: _status, metadata, ...fields }) => {
        const {
          resourceVersion: _version,
          creationTimestamp: _created,
          generation: _generation,
          annotations: _revision,
          managedFields,
          ...rest
        } = metadata;
        return { ...fields, metadata: rest, managers: managedFields.filter(({ operation }) => operation === 'Apply') };
      });
      return JSON.parse(
        objects.reduce(
          (text, { metadata }, index) => text.replaceAll(metadata.uid, `uid-${index}`),
          JSON.stringify(comparable),
        ),
      );
    }

    await applyAll('1');
    const before = await snapshot();
    expect((await restore(await expireNamespace())).errors).toEqual([]);
    expect(await snapshot()).toEqual(before);
    await applyAll('2');
  });
});

describe.runIf(HAS_CONTROLLERS)('one at a time', () => {
  test('workloads wait until their quota is in effect, however slow its controller', async () => {
    const { namespace, plant, get, expire, restore, due } = await scene({ kinds: ['deploy', 'quota'] });
    // A sweep spares what changes under it, as a Deployment does that is refused its pods. So the quota comes last.
    for (const index of times(4)) await plant('Deployment', `web-${index}`, due);
    for (const index of times(4))
      await expect.poll(() => get('Deployment', `web-${index}`)).toMatchObject({ status: { updatedReplicas: 3 } });
    const metadata = { namespace, name: 'pods', ...due };
    await admin.create(QUOTAS, { metadata, spec: { hard: { pods: '3' } } });
    await expect.poll(() => admin.get(QUOTAS, metadata)).toMatchObject({ status: { used: { pods: '12' } } });
    const { runId } = await expire();
    await expect.poll(() => admin.names(PODS, { namespace })).toEqual([]);

    // The quota seems to have no status for its first three polls.
    proxy.reset();
    let polls = 0;
    proxy.intercept(({ method, path: url, headers }) => {
      const isPoll = method === 'GET' && url.endsWith('resourcequotas/pods') && headers.accept === 'application/json';
      if (!isPoll || ++polls > 3) return undefined;
      expect(creates().map(({ kind }) => kind)).toEqual(['ResourceQuota']);
      return { status: 200, body: JSON.stringify({ spec: { hard: { pods: '3' } }, status: {} }) };
    });
    expect(await restore(runId)).toMatchObject({ status: 'complete' });
    expect(polls).toBeGreaterThan(3);
    await expect.poll(() => admin.names(PODS, { namespace })).toHaveLength(3);
  });

  test('an object waits for an owner that was refused, and the next restore joins them again', async () => {
    const { plant, get, expire, restore, due } = await scene();
    const owner = await plant('ConfigMap', 'owner', due);
    await plant('Secret', 'owned', ownedBy(owner, false));
    const { runId } = await expire();
    await expect.poll(() => get('Secret', 'owned')).toBeUndefined();
    proxy.intercept((request) =>
      isWrite(request) && request.path.endsWith('/configmaps') ? { status: 403 } : undefined,
    );
    expect(outcomesOf(await restore(runId))).toEqual({ 'ConfigMap/owner': 'failed', 'Secret/owned': 'held' });
    proxy.intercept(undefined);
    await restore(runId);
    const { uid } = (await get('ConfigMap', 'owner'))!.metadata;
    expect((await get('Secret', 'owned'))!.metadata.ownerReferences).toMatchObject([{ uid }]);
  });

  test("an operator's resource waits for its Secret, which waits to be adopted if the resource is refused", async () => {
    const { plant, get, expire, restore, due } = await scene({ kinds: ['widgets'] });
    const { data } = await plant('Secret', 'password', ownedBy(await plant('Widget', 'db', due)));
    const { runId, findings } = await expire();
    expect(findings).toMatchObject([{ outcome: 'done' }]);
    await expect.poll(() => get('Secret', 'password')).toBeUndefined();
    const restoreWithout = async (plural: string) => {
      proxy.intercept((request) => (isWrite(request) && request.path.endsWith(plural) ? { status: 403 } : undefined));
      return outcomesOf(await restore(runId));
    };
    expect(await restoreWithout('secrets')).toEqual({ 'Secret/password': 'failed', 'Widget/db': 'held' });
    expect(await restoreWithout('widgets')).toEqual({ 'Secret/password': 'done', 'Widget/db': 'failed' });
    proxy.intercept(undefined);
    expect(await restore(runId)).toMatchObject({ status: 'complete' });
    const { uid } = (await get('Widget', 'db'))!.metadata;
    expect(await get('Secret', 'password')).toMatchObject({
      data,
      metadata: { ownerReferences: [{ uid, controller: true }] },
    });
  });

  test('a create whose reply is lost is still ours, and gets its managers back', async () => {
    const { namespace, expire, restore, due } = await scene();
    const manifest = { metadata: { namespace, name: 'applied', ...due }, data: { edition: '1' } };
    await applyAs(bed, 'kubectl', CONFIG_MAPS, manifest);
    const { runId } = await expire();
    proxy.once(
      (request) => isWrite(request) && request.method === 'POST',
      () => 'cut',
    );
    expect(outcomesOf(await restore(runId))).toEqual({ 'ConfigMap/applied': 'done' });
    expect(await applyAs(bed, 'kubectl', CONFIG_MAPS, Object({ ...manifest, data: { other: '2' } }))).toHaveProperty(
      'data',
      { other: '2' },
    );
  });

  // A kind that comes or goes in the middle of a sweep holds its deletes, so these run last, and alone.
  test.each([
    ['is still served', true, {}, { outcome: 'done' }],
    [
      'is gone, and the new one fits',
      false,
      { legacy: { type: 'string' } },
      { outcome: 'done', reason: expect.stringContaining('v1beta1 is no longer served') },
    ],
    [
      'is gone, and the new one would lose a field',
      false,
      {},
      { outcome: 'failed', why: expect.stringMatching(/saved as \S+v1beta1.*does not fit \S+\/v1\b/) },
    ],
  ])('a custom resource is saved as it is stored, in a version that %s', async (_, isServed, newFields, expected) => {
    const { namespace } = await scene();
    const group = `${namespace}.example.com`;
    const { expire, restore, due } = await scene({ kinds: [`things.${group}`] });
    const beta = kindOf(`${group}/v1beta1`, 'Thing');
    const version = (name: string, storage: boolean, served: boolean, properties: object) => ({
      name,
      storage,
      served,
      schema: { openAPIV3Schema: { type: 'object', properties: { spec: { type: 'object', properties } } } },
    });
    const versions = (served: boolean, fields: object) => [
      version('v1beta1', served, served, { legacy: { type: 'string' } }),
      version('v1', !served, true, fields),
    ];
    const crd = minimalCrd(beta);
    await installCrds(admin, [{ ...crd, spec: { ...Object(crd.spec), versions: versions(true, {}) } }]);
    const metadata = { namespace, name: 'old', ...due };
    await admin.create(beta, { metadata, spec: { legacy: 'precious' } });
    const { runId } = await expire();
    await admin.patch(CRDS, crd.metadata, { spec: { versions: versions(isServed, newFields) } });
    const served = () =>
      admin.names(beta).then(
        () => true,
        () => false,
      );
    await expect.poll(served).toBe(isServed);

    await expect.poll(async () => (await restore(runId)).findings).toMatchObject([expected]);
    const restored = await admin.get(isServed ? beta : kindOf(`${group}/v1`, 'Thing'), metadata);
    expect(restored?.spec).toEqual(expected.outcome === 'done' ? { legacy: 'precious' } : undefined);
  });
});
