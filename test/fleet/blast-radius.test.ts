import { readFileSync } from 'node:fs';
import path from 'node:path';
import { setTimeout as delay } from 'node:timers/promises';
import pMap from 'p-map';
import { beforeEach, describe, expect, onTestFinished, test } from 'vitest';
import { stringify } from 'yaml';
import { BlobStore } from '../../lib/azure/blob-store.ts';
import { HOUR, MINUTE, SECOND } from '../../lib/base/time.ts';
import { caretakerOf } from '../../lib/fleet/caretaker.ts';
import { CONFIG_MAPS } from '../../lib/kube/resources.ts';
import { FolderStore } from '../../lib/store/folder-store.ts';
import { ALL_OFF } from '../service/idle-serve.ts';
import { startAzure } from '../support/azure.ts';
import { emptyStorage } from '../support/storage.ts';
import { startBed, sweep } from '../support/bed.ts';
import { cli } from '../support/cli.ts';
import { parseConfig } from '../support/config.ts';
import { loadSourceApp } from '../support/function-app.ts';
import { startReceiver } from '../support/receivers.ts';
import { scratchFile, scratchFolder } from '../support/scratch.ts';
import { startServe } from '../support/serve.ts';
import { EXPIRED, sample } from '../support/workloads.ts';

const NAMES = ['east', 'west', 'north'];
const [azurite, beds] = await Promise.all([emptyStorage(), pMap(NAMES, () => startBed({ fewKinds: true }))]);
const azure = await startAzure(beds[0]!);
Object.assign(process.env, azure.appSettings, azure.insightsSettings, {
  AzureWebJobsStorage: azurite.connectionString,
});
const host = await loadSourceApp();

// The cluster that floods comes last, so that the others cannot rely on its having gone first.
const byPath = NAMES.map((name, at) => ({ name, kubeconfig: { path: beds[at]!.kubeconfig } })).toReversed();
const deletes = () => beds.flatMap(({ proxy }) => proxy.requests.filter(({ method }) => method === 'DELETE'));

for (const [at, amount] of [11, 10, 10].entries())
  await pMap(Array(amount).keys(), (index) => beds[at]!.admin.createNamespace(`prod-${index}`));

describe('a rule for pr* that also matches 11, 10 and 10 production namespaces', () => {
  const rule = { name: 'previews', kinds: ['namespaces'], namespaces: ['pr*'], ttl: '1s' };
  const jobs = { ...ALL_OFF, expiry: { mode: 'enforce', rules: [rule] } };
  const notify = [{ name: 'ops', type: 'cloudevents', url: { env: 'CARETAKER_WEBHOOK_OPS' } }];
  const WHY = 'floods on east, so it is held on every cluster';
  const untilConfirmed = () => delay(1.1 * SECOND);
  const heardBy = ({ accepted }) => accepted.map(({ text }) => text).join();

  test('deletes nothing from the CLI, even at the first sight with no wait', async () => {
    const receiver = await startReceiver('cloudevents');
    const env = { CARETAKER_WEBHOOK_OPS: receiver.url };
    const sweepAll = async (config: string) => {
      const { runs } = (await cli(['sweep', '--apply', '--config', config, '-o', 'json'], { env })).json();
      return runs.map(({ findings }) => [findings.length, ...new Set(findings.map(({ why }) => why))]);
    };
    const elsewhere = [10, expect.stringContaining(WHY)];
    const expected = [elsewhere, elsewhere, [11, expect.stringContaining('looks like a mistake')]];
    const fileOf = (settings: object) =>
      scratchFile('fleet.yaml', stringify({ state: 'store', jobs: settings, notify, clusters: byPath }));

    const config = fileOf(jobs);
    await untilConfirmed();
    expect(await sweepAll(config)).toEqual(expected);
    await untilConfirmed();
    expect(await sweepAll(config)).toEqual(expected);
    expect(await sweepAll(fileOf({ ...jobs, expiry: { ...jobs.expiry, confirmFor: '0s' } }))).toEqual(expected);
    expect([deletes(), heardBy(receiver)]).toEqual([[], expect.stringContaining(WHY)]);
  });

  test('deletes nothing from serve', async () => {
    const receiver = await startReceiver('cloudevents');
    const config = scratchFile('fleet.yaml', stringify({ state: 'store', jobs, notify, clusters: byPath }));
    const start = () =>
      startServe(onTestFinished, ['--config', config], { env: { CARETAKER_WEBHOOK_OPS: receiver.url } });
    // It ticks when it starts, so a restart stands in for ten minutes.
    const first = await start();
    await expect.poll(async () => (await first.metrics()).match(/^caretaker_held_deletes\{.*expiry/gm)?.length).toBe(3);
    first.child.kill('SIGTERM');
    await Promise.all([first.ended, untilConfirmed()]);

    const { metrics } = await start();
    for (const name of NAMES)
      await expect
        .poll(metrics)
        .toMatch(new RegExp(`caretaker_held_deletes.cluster="${name}",caretaker_job="expiry",mode="enforce". 1[01]`));
    await expect.poll(() => heardBy(receiver)).toContain('previews');
    expect(deletes()).toEqual([]);
  });

  test('deletes nothing from the function app', async () => {
    const receiver = await startReceiver('cloudevents');
    process.env.CARETAKER_WEBHOOK_OPS = receiver.url;
    const clusters = byPath.map(({ name, kubeconfig }) => {
      const env = `CARETAKER_KUBECONFIG_${name.toUpperCase()}`;
      process.env[env] = readFileSync(kubeconfig.path, 'utf8');
      return { name, kubeconfig: { env } };
    });
    await new BlobStore(azurite.blobs).write(
      'config',
      'caretaker.yaml',
      Buffer.from(stringify({ jobs, notify, clusters })),
    );
    for (let tick = 1; tick <= 2; tick++) {
      await untilConfirmed();
      azure.envelopes.length = 0;
      await host.fireTimer('expiry-timer');
      expect(await host.deliver('expiry-worker', azurite.queues)).toBe(3);
    }
    const west = azure.events('run').find(({ properties }) => properties.cluster === 'west');
    expect(west).toMatchObject({
      properties: { whyHeld: expect.stringContaining(WHY) },
      measurements: { heldDeletes: 10 },
    });
    expect([deletes(), heardBy(receiver)]).toEqual([[], expect.stringContaining('previews')]);
  });
});

describe('a rule on ConfigMaps', () => {
  const rule = { name: 'scratch', kinds: ['configmaps'], namespaces: ['default'], labelSelector: 'scratch', ttl: '1s' };
  const jobs = {
    ...ALL_OFF,
    expiry: { mode: 'enforce', kinds: ['configmaps'], maxDeletesPerHour: 2, confirmFor: '0s', rules: [rule] },
  };
  let store: FolderStore;
  let ahead: number;
  let planted = 0;

  const plant = (at: number, amount: number, metadata: object = { labels: { scratch: 'yes' } }) =>
    pMap(Array(amount).keys(), () =>
      beds[at]!.admin.create(...sample('ConfigMap', { namespace: 'default', name: `map-${planted++}`, ...metadata })),
    );
  const remaining = () =>
    pMap(beds, async ({ admin }) => (await admin.names(CONFIG_MAPS, { namespace: 'default' })).length);
  async function clear(at: number) {
    const { admin } = beds[at]!;
    for (const name of await admin.names(CONFIG_MAPS, { namespace: 'default' }))
      await admin.destroy(CONFIG_MAPS, { namespace: 'default', name });
  }
  const textOf = (rest: object) => stringify({ state: store.location, jobs, clusters: byPath, ...rest });

  /** One cluster's run of a tick, which knows of the others only through the store. */
  function tick(name: string, rest: object = {}) {
    const config = parseConfig(Buffer.from(textOf(rest)), { name: 'fleet.yaml', folder: '/' });
    const clock = () => Date.now() + ahead;
    const caretaker = caretakerOf(config, config, { ...beds[0].caretaker({}), store, clock, env: {} });
    const cluster = config.clusters.find((each) => each.name === name);
    return sweep(caretaker, 'expiry', { cluster, trigger: { kind: 'timer' }, tick: clock() });
  }

  async function planAndApply(rest: object, planFlags: string[], applyFlags: string[]) {
    await delay(SECOND);
    const config = scratchFile('fleet.yaml', textOf(rest));
    const plan = path.join(path.dirname(config), 'plan.json');
    await cli(['sweep', '--config', config, '--out', plan, ...planFlags]);
    expect((await cli(['apply', plan, '--config', config, ...applyFlags])).status).toBe(0);
  }

  beforeEach(async () => {
    [store, ahead] = [new FolderStore(scratchFolder()), MINUTE];
    await pMap(beds.keys(), clear);
  });

  describe('that floods one cluster is held on another', () => {
    beforeEach(async () => {
      await Promise.all([plant(0, 3), plant(1, 1), plant(1, 1, { annotations: EXPIRED })]);
      await tick('east');
      await tick('west');
    });

    test('until the flood is gone', async () => {
      expect(await remaining()).toEqual([3, 1, 0]);
      await clear(0);
      await tick('east');
      await tick('west');
      expect(await remaining()).toEqual([0, 0, 0]);
    });

    test('until the flood is applied from a plan', async () => {
      expect(await remaining()).toEqual([3, 1, 0]);
      await planAndApply({}, ['--cluster', 'east'], ['--over-budget']);
      await tick('west');
      expect(await remaining()).toEqual([0, 0, 0]);
    });

    test('after a gap in the sweeps too, but not once the flood has been out of sight for a day', async () => {
      ahead = 25 * HOUR;
      await tick('west');
      expect(await remaining()).toEqual([3, 1, 0]);
      beds[0].proxy.intercept(() => ({ status: 503 }));
      ahead = 23 * HOUR;
      await tick('west');
      expect(await remaining()).toEqual([3, 1, 0]);
      ahead = 25 * HOUR;
      await tick('west');
      expect(await remaining()).toEqual([3, 0, 0]);
    });
  });

  test('that floods a cluster which only observes is held on the others from the moment that it enforces', async () => {
    await Promise.all([plant(0, 3), plant(1, 1)]);
    const clusters = byPath.map((each) =>
      each.name === 'east' ? { ...each, jobs: { expiry: { mode: 'observe' } } } : each,
    );
    await tick('east', { clusters });
    await tick('west', { clusters });
    expect(await remaining()).toEqual([3, 0, 0]);
    await plant(1, 1);
    await tick('west');
    expect(await remaining()).toEqual([3, 1, 0]);

    await clear(0);
    await tick('east', { clusters });
    await tick('west');
    expect(await remaining()).toEqual([0, 0, 0]);
  });

  const fleet = { maxDeletesPerHour: 3 };

  test("that spends the fleet's budget by itself is held everywhere, until a plan is applied", async () => {
    await Promise.all([plant(0, 2), plant(1, 2), plant(2, 2)]);
    for (const name of NAMES) await tick(name, { fleet });
    expect(await remaining()).toEqual([0, 1, 2]);
    ahead = 2 * HOUR;
    const { findings } = await tick('north', { fleet });
    expect(findings.map(({ why }) => why)).toEqual(
      [1, 2].map(() => expect.stringContaining("spent the fleet's budget by itself")),
    );

    const raised = { fleet: { maxDeletesPerHour: 10 } };
    await planAndApply(raised, ['--cluster', 'west'], []);
    await tick('north', raised);
    expect(await remaining()).toEqual([0, 0, 0]);
  });

  test("shares the fleet's budget with markers, in a plan too, and the next hour goes on", async () => {
    for (const at of beds.keys()) await plant(at, 2, { annotations: EXPIRED });
    const { runs } = (
      await cli(['sweep', '--config', scratchFile('fleet.yaml', textOf({ fleet })), '-o', 'json'])
    ).json();
    expect(runs.flatMap(({ findings }) => findings).filter(({ outcome }) => outcome === 'planned')).toHaveLength(3);

    await pMap(NAMES, (name) => tick(name, { fleet }));
    expect(deletes()).toHaveLength(3);
    ahead = 2 * HOUR;
    await pMap(NAMES, (name) => tick(name, { fleet }));
    expect(await remaining()).toEqual([0, 0, 0]);
  });

  test("with nothing due does not touch the fleet's records", async () => {
    await tick('east', { fleet });
    const keys: string[] = [];
    const read = store.read.bind(store);
    store.read = (container, key) => (keys.push(key), read(container, key));
    await tick('east', { fleet });
    expect([keys.length > 0, keys.filter((key) => key.startsWith('fleet/'))]).toEqual([true, []]);
  });
});
