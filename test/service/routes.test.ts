import { afterEach, beforeEach, describe, expect, test, vi } from 'vitest';
import { MINUTE } from '../../lib/base/time.ts';
import { MANAGED_RESOURCES } from '../../lib/jobs/teardown/gardener.ts';
import { CONFIG_MAPS } from '../../lib/kube/resources.ts';
import { GARDENER_CRDS, OLD_SEED, plantRelease } from '../../lib/sandbox/fixtures/gardener.ts';
import { PULUMI_CRDS } from '../../lib/sandbox/fixtures/pulumi.ts';
import { ROUTES } from '../../lib/service/api/routes.ts';
import { emptyStorage } from '../support/storage.ts';
import { startBed } from '../support/bed.ts';
import { startAzureHost, startProcessHost } from '../support/hosts.ts';
import { openApiOf } from '../support/openapi.ts';
import { startPulumi } from '../support/pulumi.ts';
import { EXPIRED, sample } from '../support/workloads.ts';

const [bed, azurite] = await Promise.all([
  startBed({ fewKinds: true, crds: [...GARDENER_CRDS, ...PULUMI_CRDS] }),
  emptyStorage(),
]);
const { admin, proxy } = bed;
const pulumi = await startPulumi(bed);
const azure = await startAzureHost(bed, azurite);
const hosts = [azure, await startProcessHost(bed)];

const JOBS = {
  expiry: { mode: 'enforce' },
  'pulumi-updates': { mode: 'enforce' },
  teardown: { mode: 'enforce', seedName: OLD_SEED, garden: 'test', releaseAfter: 0 },
};
const plantDue = () =>
  admin.create(...sample('ConfigMap', { namespace: 'default', name: 'due', annotations: EXPIRED }));
const isThere = async () => (await admin.get(CONFIG_MAPS, { namespace: 'default', name: 'due' })) !== undefined;
const SWEEP = { cluster: 'test', job: 'expiry' };

beforeEach(async () => {
  for (const host of hosts) await host.configure(JOBS);
  await admin.destroy(CONFIG_MAPS, { namespace: 'default', name: 'due' });
});
afterEach(() => {
  vi.useRealTimers();
  vi.unstubAllEnvs();
  azure.durable.reset();
});

test('the OpenAPI file is held to the routes', async () => {
  await expect(`${JSON.stringify(openApiOf(ROUTES), undefined, 2)}\n`).toMatchFileSnapshot('../../docs/openapi.json');
});

describe.each(hosts)('on $name', ({ name: hostName, api, configure, runQueued, runWorkflows }) => {
  describe('sweeps', () => {
    test("one cluster's is a dry run unless it applies, and answers with the report", async () => {
      await plantDue();
      expect(await api('POST', 'sweeps', SWEEP)).toMatchObject({
        status: 200,
        body: { runs: [{ dryRun: true, findings: [{ outcome: 'planned' }] }] },
      });
      expect(proxy.writes()).toEqual([]);
      expect((await api('POST', 'sweeps?code=key', { ...SWEEP, apply: true })).body.runs).toMatchObject([
        { findings: [{ outcome: 'done' }] },
      ]);
      expect(await isThere()).toBe(false);
    });

    test('apply writes nothing where the mode is observe, and says so', async () => {
      await plantDue();
      await configure({});
      expect((await api('POST', 'sweeps', { ...SWEEP, apply: true })).body).toMatchObject({
        runs: [{ dryRun: true }],
        warnings: [expect.stringContaining('observe')],
      });
      expect(await isThere()).toBe(true);
    });

    test.each([false, true])("the fleet's is queued, and its worker applies: %s", async (apply) => {
      await plantDue();
      expect(await api('POST', 'sweeps', { jobs: ['expiry'], apply })).toMatchObject({
        status: 202,
        body: { queued: [SWEEP] },
      });
      await runQueued('expiry');
      expect(proxy.requests).not.toEqual([]);
      expect(await isThere()).toBe(!apply);
    });
  });

  test('pause, status, explain, history and resume', async () => {
    await plantDue();
    const sweep = () => api('POST', 'sweeps', { ...SWEEP, apply: true });
    const paused = await api('POST', 'pauses', { ...SWEEP, reason: 'incident', until: '2h' });
    expect([paused.status, Object.keys(paused.body)]).toEqual([200, ['pauses', 'warnings']]);
    await sweep();
    expect(await isThere()).toBe(true);
    expect((await api('GET', 'pauses')).body.pauses).toMatchObject([{ reason: 'incident' }]);
    const expiryIn = ({ jobs }) => jobs.find(({ job }) => job === 'expiry');
    expect(expiryIn((await api('GET', 'status?cluster=test')).body.clusters[0])).toMatchObject({
      paused: true,
      lastRun: { openFindings: 1 },
    });
    expect(expiryIn((await api('GET', 'explain?cluster=test&object=cm/due')).body)).toMatchObject({
      verdict: 'expired',
      outcome: 'held',
    });

    expect((await api('DELETE', 'pauses')).status).toBe(404);
    expect((await api('DELETE', 'pauses?cluster=test&job=expiry')).body).toEqual({
      allLifted: paused.body.pauses,
      pauses: [],
    });
    const [{ runId }] = (await sweep()).body.runs;
    expect((await api('GET', `history?run=${runId}`)).body.entries).toMatchObject([
      { object: { name: 'due' }, outcome: 'done' },
    ]);
  });

  test('health says what is wrong', async () => {
    expect(await api('GET', 'health')).toMatchObject({ status: 200, body: { healthy: true, clusters: 1 } });
    await configure({ expiry: { mdoe: 'off' } });
    expect(await api('GET', 'health')).toMatchObject({
      status: 503,
      body: { detail: expect.stringContaining('mdoe') },
    });
  });

  test('a sweep that applies starts the watches, which can be listed and inspected; a dry run starts none', async () => {
    await pulumi.running('busy');
    const sweep = (apply: boolean) => api('POST', 'sweeps', { cluster: 'test', job: 'pulumi-updates', apply });
    await sweep(false);
    expect((await api('GET', 'watches')).body).toEqual({ watches: [] });
    await sweep(true);
    const [{ id }] = (await api('GET', 'watches?cluster=test')).body.watches;
    const watch = async () => (await api('GET', `watches/${id}`)).body;
    await runWorkflows(async () => (await watch()).status.verdict !== 'starting');
    expect(await watch()).toMatchObject({ runtime: 'running', status: { verdict: 'active' } });
    expect((await api('DELETE', `teardowns/${id}`)).status).toBe(404);
    await pulumi.clear();
  });

  test('a teardown is planned, refused on a stale hash, started once, cancelled, and started again', async () => {
    const { namespace } = await plantRelease(admin, `shoot--${hostName}--web`);
    const teardown = (more: object = {}) => api('POST', 'teardowns', { cluster: 'test', namespace, ...more });
    const { hash, possible } = (await teardown()).body;
    expect(possible).toBe(true);
    expect(await teardown({ apply: true, plan: 'abc123' })).toMatchObject({
      status: 409,
      body: { detail: expect.stringContaining('stale') },
    });

    const { status, headers, body } = await teardown({ apply: true, plan: hash });
    const { id } = body.teardown;
    expect([status, headers.location, body.started]).toEqual([202, `/api/teardowns/${id}`, true]);
    expect((await teardown({ apply: true, plan: hash })).body).toMatchObject({ started: false, teardown: { id } });
    expect((await api('DELETE', `teardowns/${id}`)).status).toBe(202);
    expect((await api('GET', 'teardowns')).body.teardowns).toMatchObject([{ id, runtime: 'cancelled' }]);
    expect(proxy.writes()).toEqual([]);

    await teardown({ apply: true, plan: hash });
    const left = () => admin.names(MANAGED_RESOURCES, { namespace });
    expect(await left()).not.toEqual([]);
    await runWorkflows(async () => (await left()).length === 0);
  });

  test('the report counts a delete, as JSON, as CSV and as a page', async () => {
    const before = (await api('GET', 'report')).body.totals.collected;
    await plantDue();
    await api('POST', 'sweeps', { ...SWEEP, apply: true });
    expect((await api('GET', 'report?cluster=test')).body.totals.collected).toBe(before + 1);
    expect(await api('GET', 'report?format=csv')).toMatchObject({
      headers: { 'content-type': 'text/csv; charset=utf-8' },
      body: expect.stringContaining('\ntest,expiry,default,'),
    });
    expect(await api('GET', 'report?format=html&since=1h')).toMatchObject({
      headers: { 'content-type': 'text/html; charset=utf-8' },
      body: expect.stringMatching(/caretaker restore configmap\/due -n default --run \S+ --cluster test/),
    });
  });

  test.each<[string, string, unknown, number, string]>([
    ['POST', 'sweeps', '{ apply: true }', 400, 'not valid JSON'],
    ['POST', 'sweeps', [], 400, 'must be a map'],
    ['POST', 'sweeps', { aply: true }, 400, 'Did you mean "apply"'],
    ['POST', 'sweeps', { apply: 'false' }, 400, 'apply must be true or false'],
    ['POST', 'sweeps', { cluster: '' }, 400, 'must not be empty'],
    ['POST', 'sweeps', { cluster: 'https://127.0.0.1:1' }, 400, 'no cluster'],
    ['POST', 'sweeps', { server: 'https://127.0.0.1:1' }, 400, 'not a known key'],
    ['POST', 'sweeps', { job: 'expiri' }, 400, 'Did you mean "expiry"'],
    ['POST', 'sweeps?cluster=test', { apply: true }, 400, 'JSON body'],
    ['POST', 'sweeps', { cluster: 'x'.repeat(20_000) }, 413, 'over the limit'],
    ['GET', 'sweeps', undefined, 405, 'Use POST'],
    ['GET', 'sweep', undefined, 404, 'no such route'],
    ['GET', 'explain?cluster=test', undefined, 400, 'object is missing'],
    ['GET', 'explain?cluster=test&object=cm/..', undefined, 400, 'not the name'],
    ['GET', 'explain?cluster=test&object=cm/never', undefined, 404, 'nor in the journal'],
    ['DELETE', 'pauses?cluster=test&cluster=other', undefined, 400, 'in the query twice'],
    ['GET', 'history?limit=all', undefined, 400, 'whole number'],
    ['GET', 'report?since=soon', undefined, 400, 'not a time'],
    ['GET', 'watches/..%2F..%2Ftoken', undefined, 404, 'no instance'],
    ['GET', 'watches/nonsense', undefined, 404, 'no instance'],
    ['POST', 'pauses', { cluster: 'tset' }, 400, 'Did you mean "test"'],
    ['DELETE', 'pauses', { cluster: 'test' }, 400, 'in the query'],
    ['POST', 'teardowns', { cluster: 'test', namespace: 'a', apply: true }, 400, 'Plan first'],
  ])('%s %s is refused with its cause: %#', async (method, path, body, status, cause) => {
    expect(await api(method, path, body)).toMatchObject({
      status,
      headers: { 'content-type': 'application/problem+json' },
      body: { status, detail: expect.stringContaining(cause) },
    });
    expect(proxy.writes()).toEqual([]);
  });
});

test.each([
  ['azure', 'false', 'a function key'],
  ['azure', 'true', 'ops@example.com'],
  ['process', 'true', 'the API token'],
])('on %s with sign-in %s, the journal names %s', async (hostName, signIn, by) => {
  const { api } = hosts.find(({ name }) => name === hostName)!;
  await plantDue();
  vi.stubEnv('CARETAKER_SIGN_IN', signIn);
  await api('POST', 'sweeps', { ...SWEEP, apply: true }, { 'x-ms-client-principal-name': 'ops@example.com' });
  expect((await api('GET', 'history?limit=1')).body.entries).toMatchObject([{ trigger: { kind: 'http', by } }]);
});

describe('on azure alone', () => {
  const { api, functions, durable } = azure;

  test('every route needs a function key', () => {
    const triggers = [...functions.functions.keys()]
      .map(functions.triggerOf)
      .filter(({ type }) => type === 'httpTrigger');
    expect(triggers.map(({ route }) => route)).toEqual([...new Set(ROUTES.map(({ path }) => path)), '{*path}']);
    expect(new Set(triggers.map(({ authLevel }) => authLevel))).toEqual(new Set(['function']));
  });

  test('a second start finds the running teardown though no plan can be made, and failing steps abort it', async () => {
    const { namespace } = await plantRelease(admin, 'shoot--dev--shop');
    const teardown = (more: object = {}) => api('POST', 'teardowns', { cluster: 'test', namespace, ...more });
    const approval = { apply: true, plan: (await teardown()).body.hash };
    const { id } = (await teardown(approval)).body.teardown;
    proxy.intercept(() => ({ status: 403 }));
    expect(await teardown(approval)).toMatchObject({ status: 202, body: { started: false, teardown: { id } } });

    durable.delivery.around = () => Promise.reject(new Error('The store is down.'));
    await durable.advance(6 * MINUTE);
    expect((await api('GET', `teardowns/${id}`)).body).toMatchObject({
      runtime: 'failed',
      status: { verdict: 'aborted' },
    });
    expect(functions.logs).toContainEqual({
      level: 'warning',
      message: expect.stringMatching(`${id} .* ended as aborted`),
    });
  });
});
