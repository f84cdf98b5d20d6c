import { readFileSync } from 'node:fs';
import { afterEach, beforeEach, expect, test, vi } from 'vitest';
import { stringify } from 'yaml';
import { fleetStatus } from '../../lib/report/status.ts';
import { HOUR, MINUTE } from '../../lib/base/time.ts';
import { SYMPHONIES } from '../../lib/jobs/inventory-gc/eno.ts';
import { EVENTS, NODES, PODS, SECRETS } from '../../lib/kube/resources.ts';
import { kubeconfigText } from '../../lib/sandbox/control-plane.ts';
import { installCrds } from '../../lib/sandbox/crds.ts';
import { ENO_CRDS, inventorySecret, symphony } from '../../lib/sandbox/fixtures/eno.ts';
import { PULUMI_CRDS } from '../../lib/sandbox/fixtures/pulumi.ts';
import { BlobStore } from '../../lib/azure/blob-store.ts';
import { afterFile } from '../support/after-file.ts';
import { emptyStorage } from '../support/storage.ts';
import { startBed } from '../support/bed.ts';
import { startDurable } from '../support/durable.ts';
import { loadSourceApp } from '../support/function-app.ts';
import { startProxy } from '../support/proxy.ts';
import { storedRecords } from '../support/records.ts';
import { plantWedge } from '../support/wedge.ts';

const [bed, azurite] = await Promise.all([startBed({ fewKinds: true, crds: ENO_CRDS }), emptyStorage()]);
const { admin, proxy } = bed;
const store = new BlobStore(azurite.blobs);
await admin.create(SYMPHONIES, symphony('default', 'main'));

const blobOrigin = new URL(azurite.blobUrl).origin;
const storage = await startProxy(blobOrigin);
afterFile(() => storage.close());
const host = await loadSourceApp({
  AzureWebJobsStorage: azurite.connectionString.replace(blobOrigin, storage.url),
  CARETAKER_KUBECONFIG_TEST: readFileSync(bed.kubeconfig, 'utf8'),
  CARETAKER_KUBECONFIG_EXEC: kubeconfigText(proxy.url, bed.plane.tls.cert, { exec: { command: 'true' } }),
});
const durable = await startDurable(host);
afterFile(() => durable.close());

const CLUSTER = { name: 'test', kubeconfig: { env: 'CARETAKER_KUBECONFIG_TEST' } };
const JOBS = {
  'inventory-gc': { mode: 'enforce', upstreams: [{ namespace: 'default' }] },
  'node-health': { mode: 'enforce' },
};

const configure = (config: object) => store.write('config', 'caretaker.yaml', Buffer.from(stringify(config)));
const logged = (level: string) => host.logs.filter((entry) => entry.level === level).map(({ message }) => message);
const labelledNodes = () => admin.names(NODES, { labelSelector: 'node-healer.aro-hcp.azure.com/status=wedged' });
const deliver = (job: string) => host.deliver(`${job}-worker`, azurite.queues);

async function tick(job: string) {
  await host.fireTimer(`${job}-timer`);
  return deliver(job);
}

async function plantOrphans(count: number) {
  for (let index = 0; index < count; index++) {
    await admin.create(SECRETS, inventorySecret({ namespace: 'default', synthesizer: 'removed', uuid: `u${index}` }));
  }
}

beforeEach(async () => {
  await bed.clear(SECRETS, PODS, EVENTS, NODES);
  await configure({ jobs: JOBS, clusters: [CLUSTER] });
  await azurite.blobs.getContainerClient('state').deleteIfExists();
  storage.reset();
  host.logs.length = 0;
});

afterEach(() => {
  vi.restoreAllMocks();
  vi.useRealTimers();
});

test('a timer, through its queue and worker, deletes Secrets and labels a node', async () => {
  await plantOrphans(2);
  await plantWedge(admin);
  expect([await tick('inventory-gc'), await tick('node-health')]).toEqual([1, 1]);

  expect(await admin.names(SECRETS)).toEqual([]);
  expect(await labelledNodes()).toEqual(['wedged']);
  expect(logged('error')).toEqual([]);
  expect(logged('information')).toContainEqual(
    expect.stringMatching(/^inventory-gc on test .*complete .*scanned=2 .*deleted=2 .*failed=0/),
  );
  expect(logged('information')).toContainEqual(expect.stringMatching(/^node-health on test .*wedgedNodes=1/));
  expect(await storedRecords(store, 'journal')).toContainEqual(
    expect.objectContaining({ action: 'label', trigger: { kind: 'timer' } }),
  );
});

test('the timers keep to their schedules', () => {
  expect(host.triggerOf('inventory-gc-timer').schedule).toBe('0 */4 * * * *');
  expect(host.triggerOf('node-health-timer').schedule).toBe('0 */1 * * * *');
});

test('two workers given the same cluster act once, also when neither began with the lock', async () => {
  await tick('inventory-gc');
  await plantOrphans(3);
  const isSkipped = () => logged('information').some((line) => line.includes('Another run holds the lock'));
  proxy.once(
    ({ path }) => path.includes('eno-inventory'),
    () => expect.poll(isSkipped, { timeout: 10_000 }).toBe(true),
  );
  await host.fireTimer('inventory-gc-timer');
  expect(await tick('inventory-gc')).toBe(2);
  expect(isSkipped()).toBe(true);
  expect(proxy.writes().map(({ method }) => method)).toEqual(['DELETE', 'DELETE', 'DELETE', 'POST']);
});

test('what a tick read without the lock is never acted on', async () => {
  await tick('node-health');
  await plantWedge(admin);
  storage.once(
    ({ query }) => query.comp === 'lease',
    () => bed.clear(PODS, EVENTS),
  );
  await tick('node-health');
  expect(storage.requests.some(({ query }) => query.comp === 'lease')).toBe(true);
  expect([proxy.writes(), logged('error')]).toEqual([[], []]);
});

test('a quiet tick takes no lock, and saves its run only when that changes or every five minutes', async () => {
  const start = Math.floor(Date.now() / HOUR) * HOUR;
  const writesAt = async (minute: number) => {
    vi.useFakeTimers({ toFake: ['Date'], now: start + minute * MINUTE });
    await host.fireTimer('node-health-timer');
    storage.reset();
    await deliver('node-health');
    return storage.writes().map(({ path }) => path.split('/')[3]);
  };
  expect(await writesAt(0)).toEqual(expect.arrayContaining(['locks', 'runs']));
  expect([await writesAt(1), await writesAt(4), await writesAt(5)]).toEqual([[], [], ['runs']]);
  const overdueAt = async (minute: number) =>
    (await fleetStatus(store, [CLUSTER], start + minute * MINUTE)).clusters[0]!.jobs.some(({ overdue }) => overdue);
  expect([await overdueAt(10), await overdueAt(14)]).toEqual([false, true]);

  proxy.intercept(() => ({ status: 403 }));
  expect(await writesAt(6)).toEqual(['runs']);
});

test('invocations that begin together share one read of the configuration, and a later one reads again', async () => {
  const reads = () => storage.requests.filter(({ path }) => path.endsWith('/config/caretaker.yaml')).length;
  await configure({ clusters: [] });
  await Promise.all([host.fireTimer('node-health-timer'), host.fireTimer('expiry-timer')]);
  expect(reads()).toBe(1);
  await host.fireTimer('node-health-timer');
  expect(reads()).toBe(2);
});

test("a cluster that lacks a job's CRDs is queued only every ten minutes, until it has them", async () => {
  const start = Math.floor(Date.now() / HOUR) * HOUR;
  const queuedAt = (minute: number) => {
    vi.useFakeTimers({ toFake: ['Date'], now: start + minute * MINUTE });
    return tick('pulumi-updates');
  };
  expect([await queuedAt(1), await queuedAt(2), await queuedAt(10), await queuedAt(11)]).toEqual([1, 0, 1, 0]);
  await configure({ jobs: { 'pulumi-updates': { mode: 'enforce' } }, clusters: [CLUSTER] });
  expect([await queuedAt(12), await queuedAt(13)]).toEqual([1, 0]);
  vi.useRealTimers();
  await installCrds(admin, PULUMI_CRDS);
  expect([await queuedAt(20), await queuedAt(21)]).toEqual([1, 1]);
});

test('a lost lease stops the run, and the next run finishes the work', async () => {
  await plantOrphans(1);
  proxy.once(
    ({ path }) => path.includes('eno-inventory'),
    async () => {
      const lock = azurite.blobs.getContainerClient('state').getBlobClient('locks/test/inventory-gc');
      await lock.getBlobLeaseClient().breakLease(0);
      return 'stall' as const;
    },
  );
  await tick('inventory-gc');
  expect(logged('error')).toEqual([expect.stringContaining('was lost')]);
  expect(proxy.writes()).toEqual([]);
  await tick('inventory-gc');
  expect(await admin.names(SECRETS)).toEqual([]);
});

test('after a bad edit the last good configuration holds, an error is logged, and deletes wait', async () => {
  await tick('node-health');
  await configure({ jobs: { ...JOBS, 'node-health': { mdoe: 'enforce' } }, clusters: [CLUSTER] });
  await plantOrphans(1);
  await plantWedge(admin);
  await tick('node-health');
  await tick('inventory-gc');

  expect(logged('error')[0]).toMatch(/caretaker\.yaml:7: .*mdoe is not a known key\. Did you mean "mode"\?/);
  expect(await labelledNodes()).toEqual(['wedged']);
  expect(await admin.names(SECRETS)).toHaveLength(1);

  await configure({ jobs: JOBS, clusters: [CLUSTER] });
  await tick('inventory-gc');
  expect(await admin.names(SECRETS)).toEqual([]);
});

test('with no configuration blob every job is off', async () => {
  await plantWedge(admin);
  await host.fireTimer('node-health-timer');
  await azurite.blobs.getContainerClient('config').deleteBlob('caretaker.yaml');
  expect(await tick('node-health')).toBe(1);
  expect(proxy.requests).toEqual([]);
});

test('a job that is switched off reads nothing, reports zero once, and is then no longer queued', async () => {
  await tick('node-health');
  await configure({ jobs: { 'node-health': { mode: 'off' } }, clusters: [CLUSTER] });
  proxy.reset();
  expect([await tick('node-health'), await tick('node-health'), proxy.requests]).toEqual([1, 0, []]);
  expect(logged('information')).toContainEqual(expect.stringMatching(/skipped .*wedgedNodes=0/));
});

test('a kubeconfig that would run a program fails its own cluster alone', async () => {
  await plantWedge(admin);
  await configure({
    jobs: JOBS,
    clusters: [{ name: 'exec', kubeconfig: { env: 'CARETAKER_KUBECONFIG_EXEC' } }, CLUSTER],
  });
  await tick('node-health');
  expect(logged('error')).toEqual([expect.stringMatching(/^node-health on exec .*may not run a program/)]);
  expect(await labelledNodes()).toEqual(['wedged']);
});

test('a worker that wakes late sweeps once, and drops the ticks that this overtakes or that are too old', async () => {
  const queue = azurite.queues.getQueueClient('sweep-node-health');
  const start = Date.now();
  const fireAt = (minute: number) => {
    vi.useFakeTimers({ toFake: ['Date'], now: start + minute * MINUTE });
    return host.fireTimer('node-health-timer');
  };
  for (const minute of [-25, -4, -3]) await fireAt(minute);
  vi.useRealTimers();
  const { receivedMessageItems: messages } = await queue.receiveMessages({ numberOfMessages: 32 });
  expect(Number(messages[0]?.expiresOn) - Number(messages[0]?.insertedOn)).toBe(30 * MINUTE);
  for (const { messageText } of messages) await host.invoke('node-health-worker', { string: atob(messageText) });
  await queue.clearMessages();
  expect(logged('warning')).toEqual([expect.stringContaining('too long'), expect.stringContaining('a later run')]);
  expect(logged('information').filter((line) => line.includes('complete in'))).toHaveLength(1);
});

test('a message that the last release queued is swept', async () => {
  const string = readFileSync('test/fixtures/format-1/queue-message.json', 'utf8');
  vi.useFakeTimers({ toFake: ['Date'], now: JSON.parse(string).expiresAt - 1 });
  await host.invoke('node-health-worker', { string });
  expect(logged('information')).toEqual([expect.stringContaining('complete in')]);
});

test('a message that is not ours is refused, so that it ends in the poison queue', async () => {
  await expect(host.invoke('node-health-worker', { string: 'hello' })).rejects.toThrow('not one of ours');
});

// Last, since the app does not come back from it.
test('a shutdown stops new writes', async () => {
  await plantOrphans(1);
  proxy.once(
    ({ path }) => path.includes('eno-inventory'),
    () => host.terminate(),
  );
  await tick('inventory-gc');
  expect(logged('error')).toEqual([expect.stringContaining('shutting down')]);
  expect(await admin.names(SECRETS)).toHaveLength(1);
});
