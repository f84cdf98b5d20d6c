import { existsSync } from 'node:fs';
import http from 'node:http';
import path from 'node:path';
import { rootCertificates } from 'node:tls';
import { afterEach, beforeEach, describe, expect, onTestFinished, test, vi } from 'vitest';
import { stringify } from 'yaml';
import { AzureHost } from '../../lib/hosts/azure/host.ts';
import { HOUR, MINUTE, SECOND } from '../../lib/base/time.ts';
import { EVENTS, NODES, PODS } from '../../lib/kube/resources.ts';
import { listen } from '../../lib/sandbox/daemons.ts';
import { BlobStore } from '../../lib/azure/blob-store.ts';
import { AKS_RESOURCE, refusal, startAzure, SUBSCRIPTION } from '../support/azure.ts';
import { emptyStorage } from '../support/storage.ts';
import { startBed, sweep } from '../support/bed.ts';
import { cli } from '../support/cli.ts';
import { startDurable } from '../support/durable.ts';
import { loadSourceApp } from '../support/function-app.ts';
import { callApi } from '../support/http.ts';
import { startProxy } from '../support/proxy.ts';
import { storedRecords } from '../support/records.ts';
import { scratchFile } from '../support/scratch.ts';
import { plantWedge } from '../support/wedge.ts';

const [bed, azurite] = await Promise.all([startBed({ fewKinds: true }), emptyStorage()]);
const { admin, proxy } = bed;
const azure = await startAzure(bed);
const store = new BlobStore(azurite.blobs);
Object.assign(process.env, azure.appSettings, { AzureWebJobsStorage: azurite.connectionString });
const host = await loadSourceApp();

const ENFORCE = { 'node-health': { mode: 'enforce' } };
const RULE = { subscriptions: [SUBSCRIPTION], tags: { caretaker: 'enabled' } };
const GRAPH = '/providers/Microsoft.ResourceGraph/resources';

const configure = (config: object) => store.write('config', 'caretaker.yaml', Buffer.from(stringify(config)));
const logged = (level: string) => host.logs.filter((entry) => entry.level === level).map(({ message }) => message);
const labelled = () => admin.names(NODES, { labelSelector: 'node-healer.aro-hcp.azure.com/status=wedged' });
const deliver = () => host.deliver('node-health-worker', azurite.queues);
const send = (event: unknown) => host.invoke('cluster-events', { json: JSON.stringify(event) });
const later = (duration: number) => vi.useFakeTimers({ toFake: ['Date'], now: Date.now() + duration });

/** Returns how each cluster's run ended, by the cluster's name. */
async function tick() {
  host.logs.length = 0;
  await host.fireTimer('node-health-timer');
  await deliver();
  const runs = logged('information').map((line) => /^node-health on (\S+) \(run \S+\): (\w+) in /.exec(line));
  return Object.fromEntries(runs.flatMap((run) => (run ? [[run[1]!, run[2]!]] : [])));
}
const sweptNames = async () => Object.keys(await tick()).toSorted();
const named = (name: string) => expect.stringMatching(new RegExp(`^${name}-[0-9a-f]{8}$`));

/** Each test names its own cluster, since the app keeps an endpoint for each. */
async function configureOne(name: string, options?: Parameters<typeof azure.addCluster>[1], entry: object = {}) {
  const cluster = azure.addCluster(name, options);
  await configure({ jobs: ENFORCE, clusters: [{ name, aks: cluster.id, ...entry }] });
  return cluster;
}

beforeEach(async () => {
  await bed.clear(PODS, EVENTS, NODES);
  await plantWedge(admin);
  await azurite.blobs.getContainerClient('state').deleteIfExists();
  host.logs.length = 0;
});
afterEach(() => vi.useRealTimers());

describe('an aks target', () => {
  // First, while the app has no token yet.
  test('with no token fails, and says which identity to check', async () => {
    await configureOne('tokenless');
    azure.intercept((address) => (address === '/token' ? refusal(400, 'invalid_request') : undefined));
    expect(await tick()).toEqual({ tokenless: 'failed' });
    expect(logged('error')).toEqual([expect.stringMatching(/Cannot get a token from Entra .* is assigned to the app/)]);
  });

  test('is swept with an Entra token, which is kept, and renewed before it expires', async () => {
    await configureOne('plain');
    expect([await tick(), await tick()]).toEqual([{ plain: 'complete' }, { plain: 'complete' }]);
    expect(await labelled()).toEqual(['wedged']);
    expect(azure.asked.arm.map((address) => path.basename(address))).toEqual(['plain', 'listClusterUserCredential']);
    const aksTokens = () => azure.asked.tokens.filter((resource) => resource === AKS_RESOURCE).length;
    expect(aksTokens()).toBe(1);

    later(HOUR - 2 * MINUTE);
    expect([await tick(), aksTokens()]).toEqual([{ plain: 'complete' }, 2]);
  });

  test('is still reached when Azure throttles', async () => {
    await configureOne('throttled');
    let refusals = 2;
    azure.intercept((address) =>
      address.endsWith('/throttled') && refusals-- > 0 ? { status: 429, headers: { 'retry-after': '0' } } : undefined,
    );
    expect(await tick()).toEqual({ throttled: 'complete' });
    expect(azure.asked.arm).toHaveLength(4);
  });

  test('is skipped while it is stopped, and swept once it runs', async () => {
    const cluster = await configureOne('asleep', { properties: { powerState: { code: 'Stopped' } } });
    expect([await tick(), proxy.requests]).toEqual([{ asleep: 'skipped' }, []]);
    expect(logged('information')).toContainEqual(expect.stringContaining('The AKS cluster asleep is stopped.'));
    cluster.properties.powerState = { code: 'Running' };
    expect(await tick()).toEqual({ asleep: 'complete' });
  });

  test('is skipped at once when it is stopped between two runs', async () => {
    const door = await startProxy(bed.plane.server, bed.plane.tls);
    const cluster = await configureOne('dozing', { server: door.url });
    expect(await tick()).toEqual({ dozing: 'complete' });
    door.intercept(() => 'reset');
    cluster.properties.powerState = { code: 'Stopped' };
    expect([await tick(), logged('error')]).toEqual([{ dozing: 'skipped' }, []]);
    door.close();
  });

  test.each([
    ['private', { enablePrivateCluster: true }, 'It is a private cluster. Deploy the app with a subnetId'],
    ['fenced', { authorizedIPRanges: ['192.0.2.0/24'] }, 'It admits only its authorized IP ranges.'],
  ])('that is %s and out of reach says what would reach it', async (name, apiServerAccessProfile, hint) => {
    await configureOne(name, { properties: { apiServerAccessProfile } });
    proxy.intercept(() => 'reset');
    expect([await tick(), logged('error')]).toEqual([{ [name]: 'failed' }, [expect.stringContaining(hint)]]);
  });

  test.each([
    [403, 'AuthorizationFailed', "Give the app's identity the role Azure Kubernetes Service Cluster User Role"],
    [404, 'ResourceNotFound', 'Check its id in the configuration'],
  ])('that Azure refuses with %i names the fix', async (status, code, hint) => {
    await configureOne(`refused-${status}`);
    azure.intercept((address) => (address.includes('refused') ? refusal(status, code) : undefined));
    await tick();
    expect(logged('error')).toEqual([expect.stringContaining(`(Azure answered ${status}, ${code}). ${hint}`)]);
  });

  test("without Entra is refused, and its administrator's credential never fetched, unless that is allowed", async () => {
    const { id } = await configureOne('local', { properties: { aadProfile: undefined } });
    await tick();
    expect(logged('error')).toEqual([
      expect.stringMatching(/no Entra integration.*--enable-aad.*allowAdminCredential/),
    ]);
    expect(azure.asked.arm).toHaveLength(1);

    await configure({ jobs: ENFORCE, clusters: [{ name: 'local', aks: id, allowAdminCredential: true }] });
    expect([await tick(), await labelled()]).toEqual([{ local: 'complete' }, ['wedged']]);
  });
});

describe("an Entra cluster's address", () => {
  const lookups = () => azure.asked.arm.filter((address) => address.endsWith('/listClusterUserCredential')).length;
  const storedKeys = () => store.list('state', 'addresses/');
  const storedText = async () => String((await store.read('state', (await storedKeys())[0]!))?.data);

  async function editStored(change: object | string) {
    const text = typeof change === 'string' ? change : JSON.stringify({ ...JSON.parse(await storedText()), ...change });
    await store.write('state', (await storedKeys())[0]!, Buffer.from(text));
  }

  /** Sweeps in a process that has just started. */
  function coldSweep() {
    const ignore = () => undefined;
    const log = { info: ignore, warn: ignore, error: ignore };
    return new AzureHost(process.env).invoke(
      log,
      async (app) => (await sweep(app, 'node-health', { apply: false })).status,
    );
  }

  test('serves cold processes with no call to Azure, is refreshed within the hour, and outlasts an outage', async () => {
    await configureOne('cached');
    expect([await coldSweep(), await coldSweep(), azure.asked.arm.length]).toEqual(['complete', 'complete', 2]);
    expect(await storedText()).not.toContain(bed.plane.tokens.admin);

    later(HOUR);
    azure.intercept((address) => (address.endsWith('Credential') ? refusal(429, 'Throttled') : undefined));
    expect(await coldSweep()).toBe('complete');
    azure.intercept((address) => (address.endsWith('/cached') ? refusal(403, 'AuthorizationFailed') : undefined));
    expect(await coldSweep()).toBe('failed');
    azure.intercept(undefined);
    azure.asked.arm.length = 0;
    expect([await coldSweep(), await coldSweep(), lookups()]).toEqual(['complete', 'complete', 1]);
  });

  test.each([
    ['is cut short', '{"format":1,"ser'],
    ['has no authority', { ca: '' }],
    ['has another authority', { ca: rootCertificates[0] }],
    ['is not https', { server: 'http://127.0.0.1:1' }],
    ['would never be refreshed', { refreshAt: Number.MAX_SAFE_INTEGER }],
  ])('that %s is fetched again in the same run', async (_name, damage) => {
    await configureOne('damaged');
    await coldSweep();
    await editStored(damage);
    expect([await coldSweep(), await coldSweep(), lookups()]).toEqual(['complete', 'complete', 2]);
  });

  test("is not sent a token if its authority does not vouch for it, or if it is not one of Azure's", async () => {
    const door = await startProxy(bed.plane.server, bed.plane.tls);
    await configureOne('redirected');
    await coldSweep();
    await editStored({ server: door.url, ca: rootCertificates[0] });
    expect(await coldSweep()).toBe('complete');
    await editStored({ server: door.url.replace('127.0.0.1', 'localhost') });
    expect([await coldSweep(), lookups(), door.requests]).toEqual(['complete', 3, []]);
    door.close();
  });

  test('follows a cluster that moves, and asks only once about one that stays out of reach', async () => {
    const door = await startProxy(bed.plane.server, bed.plane.tls);
    const cluster = await configureOne('moving', { server: door.url });
    await coldSweep();
    door.intercept(() => 'reset');
    expect([await coldSweep(), await coldSweep(), lookups()]).toEqual(['failed', 'failed', 2]);
    cluster.server = proxy.url;
    await editStored({ confirmedUntil: Date.now() });
    expect([await coldSweep(), lookups()]).toEqual(['complete', 3]);
    door.close();
  });

  test("is not stored for a cluster whose credential is an administrator's", async () => {
    await configureOne('admin', { properties: { aadProfile: undefined } }, { allowAdminCredential: true });
    expect([await coldSweep(), await storedKeys()]).toEqual(['complete', []]);
  });
});

describe('discovery', () => {
  test('finds the tagged clusters on every page, through throttling, and asks again only after five minutes', async () => {
    azure.addCluster('untagged', { tags: null });
    azure.addCluster('east');
    azure.addCluster('other', { tags: { caretaker: 'disabled' } });
    azure.addCluster('West');
    await configure({ discovery: [RULE] });
    let refusals = 1;
    azure.intercept((_address, body) =>
      body.includes('$skipToken') && refusals-- > 0
        ? { status: 429, headers: { 'x-ms-user-quota-resets-after': '00:00:01' } }
        : undefined,
    );
    expect(await sweptNames()).toEqual([named('east'), named('west')]);

    azure.addCluster('north');
    expect(await sweptNames()).toHaveLength(2);
    expect(azure.asked.arm.filter((address) => address === GRAPH)).toHaveLength(3);
    later(5 * MINUTE);
    expect(await sweptNames()).toHaveLength(3);
  });

  test('keeps a name when a namesake comes, and when Azure spells the id in another case', async () => {
    const first = azure.addCluster('twin', { group: 'b' });
    await configure({ discovery: [RULE] });
    const [name] = await sweptNames();
    first.id = first.id.replace('/resourceGroups/b/', '/resourcegroups/B/');
    azure.addCluster('twin', { group: 'a' });
    azure.clusters.reverse();
    later(5 * MINUTE);
    const names = await sweptNames();
    expect(names).toEqual([named('twin'), named('twin')]);
    expect(names).toContain(name);
  });

  test.each([
    ['the defaults say enforce', () => ({ jobs: { 'node-health': { mode: 'Enforce' } }, discovery: [RULE] }), []],
    ['its rule says enforce', () => ({ discovery: [{ ...RULE, jobs: ENFORCE }] }), ['wedged']],
    [
      'its own entry says enforce',
      (id: string) => ({ clusters: [{ name: 'own', aks: id.toUpperCase(), jobs: ENFORCE }], discovery: [RULE] }),
      ['wedged'],
    ],
  ])('enforces as it should when %s', async (_name, configOf, nodes) => {
    await configure(configOf(azure.addCluster('found').id));
    expect(Object.values(await tick())).toEqual(['complete']);
    expect(await labelled()).toEqual(nodes);
  });

  test('leaves a job off that the defaults switch off', async () => {
    azure.addCluster('found');
    await configure({ jobs: { 'node-health': { mode: 'off' } }, discovery: [RULE] });
    expect([Object.values(await tick()), proxy.requests]).toEqual([[], []]);
  });

  test.each([
    ['is refused', refusal(403, 'AccessDenied'), 'Cluster User Role'],
    ['is cut short', { status: 200, body: { resultTruncated: 'true', data: [] } }, 'cut short'],
  ])('keeps the last known fleet when a later page %s, under the rules as they are now', async (_name, reply, hint) => {
    for (const name of ['a', 'b']) azure.addCluster(name);
    azure.addCluster('c', { tags: { caretaker: 'enabled', tier: 'test' } });
    await configure({ discovery: [RULE] });
    const fleet = await sweptNames();
    expect(fleet).toHaveLength(3);
    azure.intercept((_address, body) => (body.includes('$skipToken') ? reply : undefined));
    later(5 * MINUTE);
    expect(await sweptNames()).toEqual(fleet);
    expect(logged('warning')).toEqual([expect.stringMatching(new RegExp(`^Discovery failed.*${hint}`))]);

    await configure({ discovery: [{ ...RULE, tags: { tier: 'test' } }] });
    expect(await sweptNames()).toEqual([named('c')]);
  });

  test('is left to the timers: a worker makes do with an expired survey', async () => {
    azure.addCluster('found');
    await configure({ discovery: [RULE] });
    await tick();
    later(5 * MINUTE - 10 * SECOND);
    await host.fireTimer('node-health-timer');
    later(20 * SECOND);
    host.logs.length = 0;
    expect([await deliver(), azure.asked.arm.filter((address) => address === GRAPH).length]).toEqual([1, 1]);
    expect(logged('information')).toContainEqual(expect.stringContaining(': complete in'));
  });

  test('that fails does not replace what another timer has found meanwhile', async () => {
    azure.addCluster('old');
    await configure({ discovery: [RULE] });
    await tick();
    azure.addCluster('young');
    later(5 * MINUTE);
    let queries = 0;
    azure.intercept(async (address) => {
      if (address !== GRAPH || ++queries > 1) return undefined;
      await host.fireTimer('expiry-timer');
      return refusal(403, 'AccessDenied');
    });
    expect([await sweptNames(), await sweptNames()]).toEqual([[named('old')], [named('old'), named('young')]]);
  });

  test('says so when a subscription shows nothing, and replaces a damaged survey', async () => {
    await store.write('state', 'discovery.json', Buffer.from('{'));
    await configure({ discovery: [RULE] });
    await host.fireTimer('node-health-timer');
    await host.fireTimer('node-health-timer');
    expect(logged('warning')).toEqual([expect.stringContaining(`Discovery found no cluster in ${SUBSCRIPTION}.`)]);
  });
});

describe('an event', () => {
  const ROLLED = 'Microsoft.ContainerService.NodePoolRollingSucceeded';

  test('of a finished roll sweeps that cluster alone, is in the journal, and may come twice', async () => {
    const [rolled, other] = [azure.addCluster('rolled'), azure.addCluster('bystander')];
    await configure({ discovery: [{ ...RULE, jobs: ENFORCE }] });
    await send({ id: 'e1', eventType: ROLLED, topic: rolled.id.toUpperCase(), subject: 'rolled', data: {} });
    expect([await deliver(), await labelled()]).toEqual([1, ['wedged']]);
    expect(azure.asked.arm.join()).not.toContain(path.basename(other.id));
    expect(await storedRecords(store, 'journal')).toContainEqual(
      expect.objectContaining({ trigger: { kind: 'event', by: `${ROLLED} e1` } }),
    );

    proxy.reset();
    await send({ id: 'e1', type: ROLLED, source: rolled.id, specversion: '1.0' });
    expect([await deliver(), proxy.writes()]).toEqual([1, []]);
  });

  test("of a cluster's creation or deletion refreshes the fleet", async () => {
    const announce = (what: string, subject: string) =>
      send({ id: what, eventType: `Microsoft.Resources.Resource${what}Success`, topic: '/subscriptions/x', subject });
    azure.addCluster('old');
    await configure({ discovery: [RULE] });
    await tick();
    await announce('Write', azure.addCluster('young').id);
    expect(await sweptNames()).toEqual([named('old'), named('young')]);
    await announce('Delete', azure.clusters.shift()!.id);
    expect(await sweptNames()).toEqual([named('young')]);
  });

  test('that is malformed, unknown or about a stranger does nothing', async () => {
    const { id } = await configureOne('quiet');
    const events = [
      'text',
      null,
      [{}],
      { id: '1', eventType: 'Microsoft.ContainerService.NodePoolRollingStarted', topic: id },
      { id: '2', eventType: ROLLED, topic: `${id}-stranger` },
      { id: '3', eventType: 'Microsoft.Resources.ResourceWriteSuccess', topic: '', subject: `${id}/agentPools/a` },
    ];
    for (const event of events) await send(event);
    expect(host.logs.filter(({ message }) => message.includes('was ignored'))).toHaveLength(events.length);
    expect([await deliver(), azure.asked.arm]).toEqual([0, []]);
  });
});

describe('the command', () => {
  const file = () => scratchFile('fleet.yaml', stringify({ state: 'store', discovery: [{ ...RULE, jobs: ENFORCE }] }));

  test("discovers and sweeps as whoever is signed in to az, under the app's names, and a plan stores nothing", async () => {
    azure.addCluster('shared');
    const config = file();
    const { status, json } = await cli(['sweep', 'node-health', '--config', config, '-o', 'json'], {
      env: azure.laptop(),
    });
    expect([status, json().runs]).toMatchObject([0, [{ status: 'complete', findings: [{ outcome: 'planned' }] }]]);
    expect(existsSync(path.join(path.dirname(config), 'store'))).toBe(false);

    await configure({ discovery: [RULE] });
    expect(await sweptNames()).toEqual([json().runs[0].cluster]);
  });

  test("doctor --app shows the app's own checks and each timer's last tick, or what is wrong with the call", async () => {
    const durable = await startDurable(host);
    // The platform's front end, which checks the key.
    const front = http.createServer((request, response) => {
      if (request.headers['x-functions-key'] !== 'key') return void response.writeHead(401).end();
      void callApi(host, 'GET', request.url!.replace('/api/', '')).then(({ status, body }) =>
        response.writeHead(status).end(JSON.stringify(body)),
      );
    });
    onTestFinished(() => {
      durable.close();
      front.close();
    });
    const address = `http://127.0.0.1:${await listen(front)}/api`;
    const doctor = (key: string, ...args: string[]) =>
      cli(['doctor', '--app', address, ...args], { env: { CARETAKER_APP_KEY: key } });
    await configureOne('examined');
    await tick();

    const { status, stdout } = await doctor('key\n');
    expect(stdout).toMatch(
      /ok +node-health-timer: Its last saved tick was at[^]*warning +expiry-timer: It has not ticked/,
    );
    expect(stdout).toMatch(/examined\n +ok +route/);
    expect(status).toBe(0);
    // A tick is saved every ten minutes, and may be five minutes late.
    later(20 * MINUTE);
    expect((await doctor('key', '--cluster', 'exam*', '-o', 'json')).json()).toMatchObject({
      healthy: false,
      fleet: expect.arrayContaining([expect.objectContaining({ check: 'node-health-timer', status: 'failed' })]),
    });
    expect([await doctor('wrong'), await doctor('key', '--cluster', 'exmined')]).toMatchObject([
      { status: 1, stderr: expect.stringContaining('CARETAKER_APP_KEY') },
      { status: 2, stderr: expect.stringContaining('Did you mean "examined"') },
    ]);
  });

  test('tells someone who is not signed in to sign in', async () => {
    const { stderr } = await cli(['sweep', '--config', file()], { env: azure.laptop({ signedIn: false }) });
    expect(stderr).toMatch(/Discovery failed.*Run "az login"/);
  });
});
