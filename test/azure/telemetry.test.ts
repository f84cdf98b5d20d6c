import pMap from 'p-map';
import { afterEach, beforeEach, expect, onTestFinished, test, vi } from 'vitest';
import { stringify } from 'yaml';
import { AzureHost } from '../../lib/hosts/azure/host.ts';
import { MOST_CHANGES_PER_RUN } from '../../lib/run/transitions.ts';
import { enqueue, onTimer } from '../../lib/service/ticks.ts';
import { findJob, SWEEP_JOBS } from '../../lib/jobs/index.ts';
import { DAY, HOUR, isoTime, MINUTE } from '../../lib/base/time.ts';
import { SYMPHONIES } from '../../lib/jobs/inventory-gc/eno.ts';
import { EVENTS, NODES, PODS, SECRETS } from '../../lib/kube/resources.ts';
import { ENO_CRDS, inventorySecret, symphony } from '../../lib/sandbox/fixtures/eno.ts';
import { PULUMI_CRDS } from '../../lib/sandbox/fixtures/pulumi.ts';
import { BlobStore } from '../../lib/azure/blob-store.ts';
import { addPause } from '../../lib/store/pauses.ts';
import { afterFile } from '../support/after-file.ts';
import { refusal, startAzure } from '../support/azure.ts';
import { emptyStorage } from '../support/storage.ts';
import { startBed } from '../support/bed.ts';
import { loadPackagedApp } from '../support/deployment.ts';
import { startDurable } from '../support/durable.ts';
import { LOG_CANARY, startPulumi } from '../support/pulumi.ts';
import { SECRET, startReceiver } from '../support/receivers.ts';
import { plantWedge } from '../support/wedge.ts';

// These run the deployment's own bundle, from a timer through Azure's SDKs and the API server to what is ingested.

const [bed, azurite] = await Promise.all([
  startBed({ fewKinds: true, crds: [...ENO_CRDS, ...PULUMI_CRDS] }),
  emptyStorage(),
]);
const { admin, proxy } = bed;
const azure = await startAzure(bed);
const pulumi = await startPulumi(bed);
const store = new BlobStore(azurite.blobs);
await admin.create(SYMPHONIES, symphony('default', 'main'));
Object.assign(process.env, azure.appSettings, azure.insightsSettings, {
  AzureWebJobsStorage: azurite.connectionString,
});
const { host } = await loadPackagedApp();
const durable = await startDurable(host);
afterFile(() => durable.close());

const CANARY = 'canary-4f1c';
const GC = findJob(SWEEP_JOBS, 'inventory-gc');

const put = (text: string) => store.write('config', 'caretaker.yaml', Buffer.from(text));
const deliver = (job: string) => host.deliver(`${job}-worker`, azurite.queues);
const changes = () => azure.events('finding').map(({ properties }) => properties.change);
const metric = (name: string) => azure.events(name).map(({ value }) => value);

function configure(settings: object, names = ['test']) {
  const jobs = { 'inventory-gc': { upstreams: [{ namespace: 'default' }], ...settings } };
  return put(stringify({ jobs, clusters: names.map((name) => ({ name, aks: azure.addCluster(name).id })) }));
}

async function tick(job = 'inventory-gc') {
  azure.envelopes.length = 0;
  await host.fireTimer(`${job}-timer`);
  await deliver(job);
}

function plantOrphans(count: number) {
  const chunk = { namespace: 'default', synthesizer: 'removed', inventory: `{"resources":["${CANARY}"]}` };
  const plant = (_: unknown, index: number) => admin.create(SECRETS, inventorySecret({ ...chunk, uuid: `u${index}` }));
  return pMap(Array.from({ length: count }), plant, { concurrency: 8 });
}

/** Runs `work` in an app of its own, on the same storage. Returns what it logged. */
async function inAnotherApp(settings: object, work: Parameters<AzureHost['invoke']>[1]) {
  const lines: string[] = [];
  const record = (line: string) => void lines.push(line);
  await new AzureHost({ ...process.env, ...settings }).invoke({ info: record, warn: record, error: record }, work);
  return lines;
}

beforeEach(async () => {
  await bed.clear(SECRETS);
  for (const name of ['state', 'switches']) await azurite.blobs.getContainerClient(name).deleteIfExists();
  host.logs.length = 0;
});

afterEach(() => {
  vi.restoreAllMocks();
  vi.useRealTimers();
});

test('a run, its actions and its metrics have arrived, unsampled, by the time that the function returns', async () => {
  await configure({ mode: 'enforce' });
  const [secret] = await plantOrphans(2);
  await tick();
  expect(await admin.names(SECRETS)).toEqual([]);

  expect(azure.events('run')).toMatchObject([
    {
      properties: { cluster: 'test', job: 'inventory-gc', status: 'complete', ofRecord: 'true', trigger: 'timer' },
      measurements: { scanned: 2, deleted: 2, failed: 0, held: 0 },
    },
  ]);
  const { name, uid } = secret!.metadata;
  expect(azure.events('action')).toHaveLength(2);
  expect(azure.events('action').map(({ properties }) => properties)).toContainEqual(
    expect.objectContaining({ kind: 'Secret', name, uid, action: 'delete', outcome: 'done' }),
  );
  expect([metric('scanned'), metric('deleted'), metric('durationMs')]).toEqual([[2], [2], [expect.any(Number)]]);
  expect(azure.events('roster')).toMatchObject([{ properties: { job: 'inventory-gc', clusters: '["test"]' } }]);

  expect(azure.envelopes.filter((sent) => sent.sampleRate !== 100 || !sent.name.startsWith('caretaker.'))).toEqual([]);
  expect(new Set(azure.envelopes.map(({ role }) => role))).toEqual(new Set(['caretaker-test']));
  const everything = JSON.stringify([azure.envelopes, host.logs]);
  for (const hidden of [CANARY, bed.plane.tokens.admin]) expect(everything).not.toContain(hidden);
});

test('a wedged node reaches a channel within its tick, and a timer sends what an outage held up', async () => {
  const [slack, teams] = [await startReceiver('slack'), await startReceiver('teams')];
  Object.assign(process.env, { CARETAKER_WEBHOOK_SLACK: slack.url, CARETAKER_WEBHOOK_TEAMS: teams.url });
  const notify = ['slack', 'teams'].map((type) => ({
    name: type,
    type,
    url: { env: `CARETAKER_WEBHOOK_${type.toUpperCase()}` },
  }));
  await put(stringify({ notify, clusters: [{ name: 'test', aks: azure.addCluster('test').id }] }));
  await plantWedge(admin);
  // The other node is the kubelet's, which serves the logs of a later test.
  onTestFinished(() => bed.clear(PODS, EVENTS).then(() => admin.destroy(NODES, { name: 'wedged' })));
  teams.fault = () => ({ status: 502, headers: { 'retry-after': '1' }, body: teams.url });
  await tick('node-health');
  expect(slack.accepted).toMatchObject([{ text: expect.stringMatching(/Node \S+ is wedged/) }]);

  await tick('node-health');
  expect(azure.events('channel')).toMatchObject([
    { properties: { channel: 'teams', problem: expect.stringContaining('502') }, measurements: { waiting: 1 } },
  ]);
  expect(JSON.stringify([azure.envelopes, host.logs])).not.toContain(SECRET);

  teams.fault = undefined;
  await tick('node-health');
  expect([slack.attempts.length, teams.accepted.length, azure.events('channel')]).toEqual([1, 1, []]);
});

test('runs that end together all arrive', async () => {
  const names = Array.from({ length: 12 }, (_, index) => `cluster-${index}`);
  await configure({}, names);
  await tick();
  expect(new Set(azure.events('run').map(({ properties }) => properties.cluster))).toEqual(new Set(names));
});

test('more events than the SDK will queue all arrive', async () => {
  await configure({});
  await inAnotherApp({}, async ({ telemetry }) => {
    const event = { kind: 'drop', cluster: 'test', job: GC.name, cause: 'expired' } as const;
    for (let index = 0; index < 3000; index++) telemetry!.push(event);
  });
  // On a busy machine the function stops waiting first, and the send goes on.
  await expect.poll(() => azure.events('drop').length, { timeout: MINUTE }).toBe(3000);
});

test('a finding is told when it opens, changes and closes, and otherwise once a day', async () => {
  await configure({});
  await plantOrphans(1);
  const told = async () => {
    await tick();
    return changes();
  };
  expect([await told(), await told()]).toEqual([['opened'], []]);
  await configure({ mode: 'enforce', maxDeletesPerHour: 0 });
  expect([await told(), await told()]).toEqual([['changed'], []]);
  expect([azure.events('action'), azure.events('run')[0]?.measurements.held]).toEqual([[], 1]);

  vi.useFakeTimers({ toFake: ['Date'], now: Date.now() + DAY });
  expect([await told(), await told()]).toEqual([['still-open'], []]);
  vi.useRealTimers();

  await bed.clear(SECRETS);
  proxy.intercept(() => ({ status: 403 }));
  expect(await told()).toEqual([]);
  proxy.reset();
  expect([await told(), await told()]).toEqual([['closed'], []]);
});

test('findings over the cap are told by the next runs', async () => {
  await configure({});
  await plantOrphans(MOST_CHANGES_PER_RUN + 5);
  const uids: string[] = [];
  for (const expected of [MOST_CHANGES_PER_RUN, 5, 0]) {
    await tick();
    expect(changes()).toHaveLength(expected);
    uids.push(...azure.events('finding').map(({ properties }) => properties.uid!));
  }
  expect(new Set(uids).size).toBe(MOST_CHANGES_PER_RUN + 5);
});

test('neither a dry run by hand nor a run turned away by the lock counts, or moves a finding', async () => {
  await configure({ mode: 'enforce', maxDeletesPerHour: 0 });
  await plantOrphans(1);
  await tick();
  const sent = () => azure.envelopes.map(({ name, properties }) => [name, properties.ofRecord]);

  azure.envelopes.length = 0;
  await inAnotherApp({}, (app) => enqueue(app, GC, app.clusters, { apply: false, trigger: { kind: 'http' } }));
  await deliver('inventory-gc');
  expect(sent()).toEqual([['caretaker.run', 'false']]);

  const lock = await store.lock('locks/test/inventory-gc');
  await tick();
  await lock!.release();
  await bed.clear(SECRETS);
  expect(sent().slice(2)).toEqual([['caretaker.run', 'false']]);
  await tick();
  expect(changes()).toEqual(['closed']);
});

test('a delete that the budget holds needs attention, and one that is marked to keep does not', async () => {
  await configure({ mode: 'enforce', maxDeletesPerHour: 0 });
  await plantOrphans(1);
  const kept = inventorySecret({ namespace: 'default', synthesizer: 'removed', uuid: 'kept' });
  await admin.create(SECRETS, {
    ...kept,
    metadata: { ...kept.metadata, labels: Object.assign({ 'caretaker/keep': 'true' }, kept.metadata.labels) },
  });
  await tick();
  expect(azure.events('run')).toMatchObject([
    { measurements: { held: 2, heldDeletes: 1 }, properties: { whyHeld: expect.stringContaining('budget') } },
  ]);
});

test('a metric is sent when it changes or every 15 minutes, and a run that repeats the last logs nothing', async () => {
  await configure({ mode: 'enforce', maxDeletesPerHour: 0 });
  const start = Math.floor(Date.now() / HOUR) * HOUR;
  const sentAt = async (minute: number) => {
    vi.useFakeTimers({ toFake: ['Date'], now: start + minute * MINUTE });
    host.logs.length = 0;
    await tick();
    const lines = host.logs.filter(({ message }) => message.includes('on test')).length;
    return [azure.events('run').length, lines, metric('scanned'), metric('held')];
  };
  expect(await sentAt(0)).toEqual([1, 1, [0], []]);
  expect(await sentAt(4)).toEqual([1, 0, [], []]);
  await plantOrphans(1);
  expect(await sentAt(8)).toEqual([1, 1, [], [1]]);
  expect(await sentAt(12)).toEqual([1, 0, [], []]);
  expect(await sentAt(16)).toEqual([1, 0, [1], [1]]);
});

test('a wedged node is a figure and a finding', async () => {
  await configure({});
  await plantWedge(admin);
  await tick('node-health');
  expect(metric('wedgedNodes')).toEqual([1]);
  expect(azure.events('run')).toMatchObject([{ properties: { verdicts: 'wedged' }, measurements: { wedgedNodes: 1 } }]);
  expect(azure.events('finding')).toMatchObject([{ properties: { name: 'wedged', verdict: 'wedged' } }]);
});

test("a silent Update is a finding, and its watch's writes are actions, with no word of its log", async () => {
  const jobs = { 'pulumi-updates': { mode: 'enforce' } };
  await put(stringify({ jobs, clusters: [{ name: 'test', aks: azure.addCluster('test').id }] }));
  await pulumi.running('network', Date.now() - HOUR);

  await tick('pulumi-updates');
  expect([metric('updatesRunning'), metric('updatesQueued')]).toEqual([[1], [0]]);
  expect(azure.events('run')).toMatchObject([{ properties: { verdicts: 'idle' } }]);
  expect(azure.events('finding')).toMatchObject([{ properties: { kind: 'Update', verdict: 'idle' } }]);
  await durable.advance(2 * MINUTE);
  expect(azure.events('action')).toMatchObject([
    { properties: { job: 'pulumi-updates', verdict: 'idle', action: 'warn', outcome: 'done' } },
    { properties: { job: 'pulumi-updates', verdict: 'idle', action: 'stop' } },
  ]);
  expect(azure.events('work').map(({ properties }) => properties.verdict)).toEqual(['idle', 'stopping']);
  expect(JSON.stringify(azure.envelopes)).not.toContain(LOG_CANARY);
});

test('every heartbeat names all the timers, so that one that never ticks is missed', async () => {
  await configure({});
  await tick();
  const timers = JSON.stringify(SWEEP_JOBS.map(({ name }) => name));
  expect(azure.events('heartbeat')).toMatchObject([{ properties: { timers } }]);
});

test('a heartbeat tells of a bad edit, poison messages and the oldest pause that has no end', async () => {
  await configure({});
  await tick();
  expect(azure.events('heartbeat').map(({ measurements }) => measurements)).toEqual([
    { clusters: 1, queued: 1, poisonMessages: 0 },
  ]);

  const now = Date.now();
  const pause = (days: number, more: object) =>
    addPause(store, { by: 'test', reason: `${days} days`, since: isoTime(now - days * DAY), ...more }, now);
  await pause(2, { cluster: 'test' });
  await pause(3, { until: isoTime(now + DAY) });
  await pause(4, { job: 'node-health' });
  const poison = azurite.queues.getQueueClient('sweep-inventory-gc-poison');
  await poison.create();
  await poison.sendMessage('junk');
  await put('jbos: {}');
  await tick();
  expect(azure.events('heartbeat')).toMatchObject([
    {
      properties: { configProblem: expect.stringContaining('jbos'), pause: expect.stringContaining('2 days') },
      measurements: { poisonMessages: 1, pausedSeconds: expect.toSatisfy((seconds) => seconds >= 2 * 86_400) },
    },
  ]);
  await poison.delete();
});

test("the portal's Test/Run, which sends a timer no schedule, runs it", async () => {
  await configure({});
  for (const { name } of SWEEP_JOBS) {
    await host.invoke(`${name}-timer`, { string: '' });
    await azurite.queues.getQueueClient(`sweep-${name}`).deleteIfExists();
  }
  const beats = azure.events('heartbeat').map(({ properties, measurements }) => [properties.job, measurements.queued]);
  expect(beats).toEqual(SWEEP_JOBS.map(({ name }) => [name, 1]));
});

test('a run succeeds though ingestion refuses it, or its record of findings is damaged', async () => {
  await configure({ mode: 'enforce' });
  await plantOrphans(1);
  await store.write('state', 'findings/test/inventory-gc.json', Buffer.from('{'));
  azure.intercept((address) => (address.endsWith('/track') ? refusal(400, 'Refused') : undefined));
  await tick();
  expect([await admin.names(SECRETS), azure.envelopes]).toEqual([[], []]);
  expect(host.logs.filter(({ level }) => level !== 'information')).toMatchObject([
    { level: 'warning', message: expect.stringContaining('is damaged') },
  ]);
});

test('a run succeeds though the connection string is malformed, and says so', async () => {
  await configure({});
  const lines = await inAnotherApp({ APPLICATIONINSIGHTS_CONNECTION_STRING: 'key' }, (app) => onTimer(app, GC));
  expect(lines.at(-1)).toMatch(/^Telemetry may have been lost.*no InstrumentationKey/);
  expect(await deliver('inventory-gc')).toBe(1);
});

test('a run ends though ingestion never answers', async () => {
  await configure({});
  let answer: (() => void) | undefined;
  const stalled = new Promise<undefined>((resolve) => (answer = () => resolve(undefined)));
  azure.intercept((address) => (address.endsWith('/track') ? stalled : undefined));
  await host.fireTimer('inventory-gc-timer');
  answer!();
  expect(host.logs).toContainEqual({ level: 'warning', message: expect.stringContaining('Insights did not answer') });
  expect(await deliver('inventory-gc')).toBe(1);
});
