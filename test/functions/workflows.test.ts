import { describe, expect, test, vi } from 'vitest';
import { cancelWork, inspectWork, listWork } from '../../lib/service/workflows/instances.ts';
import { DAY, HOUR, MINUTE } from '../../lib/base/time.ts';
import { STACKS, UPDATES } from '../../lib/jobs/pulumi-updates/pulumi.ts';
import { objectSchema } from '../../lib/kube/objects.ts';
import { CRDS } from '../../lib/kube/resources.ts';
import { installCrds } from '../../lib/sandbox/crds.ts';
import { update } from '../../lib/sandbox/fixtures/pulumi.ts';
import type { PulumiRun } from '../../lib/sandbox/pulumi-run.ts';
import { waitFor } from '../../lib/sandbox/wait.ts';
import { resumeScopes } from '../../lib/operations/pause.ts';
import { addPause } from '../../lib/store/pauses.ts';
import { withTimeout } from '../support/pulumi.ts';
import { JOB, startWatches } from '../support/watches.ts';

const {
  bed,
  pulumi,
  store,
  host,
  durable,
  watches,
  status,
  verdict,
  deletes,
  writeConfig,
  configure,
  sweep,
  watched,
  wipe,
} = await startWatches();
const { admin, proxy } = bed;
const { writes } = pulumi;
const { advance, engine } = durable;

describe('a change that reaches a running watch', () => {
  test('observe reports idle and writes nothing; enforce then warns before it stops', async () => {
    await configure({ mode: 'observe' });
    await watched();
    await advance(5 * MINUTE);
    expect([await verdict(), writes()]).toEqual(['idle', []]);
    await configure();
    await advance(MINUTE);
    expect(writes()).toEqual(['POST events']);
    await configure({ mode: 'observe' });
    await advance(5 * MINUTE);
    expect(writes()).toEqual(['POST events']);
  });

  test('a longer timeout, in the settings or on the Stack, calls off a stop', async () => {
    const run = await watched();
    await advance(0);
    await configure({ idleTimeout: '35m' });
    await advance(MINUTE);
    expect(await status()).toMatchObject({ verdict: 'active', timeoutSeconds: 2100 });
    await admin.patch(STACKS, run.stack, withTimeout('2h'));
    await advance(10 * MINUTE);
    expect([await verdict(), deletes()]).toEqual(['active', []]);
  });

  test('a pause holds a stop until it is lifted', async () => {
    await watched();
    await advance(0);
    await addPause(store, { reason: 'an incident', by: 'test', since: new Date().toISOString() }, Date.now());
    await advance(5 * MINUTE);
    expect([(await status())?.summary, deletes()]).toEqual([expect.stringMatching(/paused/i), []]);
    await resumeScopes(store, undefined, {}, Date.now());
    await advance(MINUTE);
    expect(deletes()).toHaveLength(1);
  });

  test.for([
    { change: 'the job is switched off', make: () => configure({ mode: 'off' }), expected: ['failed', 'off'] },
    { change: 'its cluster leaves the configuration', make: () => configure({}, 'other'), expected: ['failed', 'off'] },
    {
      change: 'its Update goes',
      make: (run: PulumiRun) => admin.destroy(UPDATES, run.update),
      expected: ['succeeded', 'gone'],
    },
    {
      change: 'another Update takes the name',
      make: (run: PulumiRun) =>
        admin.destroy(UPDATES, run.update).then(() => admin.create(UPDATES, update(run.stack, 'web-1'))),
      expected: ['succeeded', 'gone'],
    },
    {
      change: 'its Update completes',
      make: (run: PulumiRun) => run.mark(['Complete'], 'Updated', Date.now()),
      expected: ['succeeded', 'complete'],
    },
  ])('it ends when $change', async ({ make, expected }) => {
    const run = await watched();
    await advance(0);
    await make(run);
    await advance(MINUTE);
    expect([(await watches())[0]?.runtime, await verdict(), deletes()]).toEqual([...expected, []]);
  });

  test('it ends when the CRD of Updates is removed, but not on a bare 404', async ({ onTestFinished }) => {
    const run = await watched(MINUTE);
    proxy.intercept(({ path }) => (path.includes('/updates/') ? { status: 404 } : undefined));
    await advance(0);
    expect(await verdict()).toBe('unknown');
    proxy.reset();

    const metadata = { name: 'updates.auto.pulumi.com' };
    const { spec } = (await admin.get(CRDS, metadata))!;
    onTestFinished(() => installCrds(admin, [{ metadata, spec }]));
    await admin.destroy(UPDATES, run.update);
    await admin.delete(CRDS, metadata);
    await waitFor(
      'the CRD to go',
      async () => (await admin.reader.list(UPDATES, objectSchema).catch(() => undefined)) === undefined,
    );
    await advance(2 * MINUTE);
    expect(await watches()).toMatchObject([{ runtime: 'succeeded', status: { verdict: 'gone' } }]);
  });

  test('its ending and each change of its verdict are logged, once', async () => {
    const run = await watched(MINUTE);
    await advance(3 * MINUTE);
    await run.mark(['Complete'], 'Updated', Date.now());
    await advance(MINUTE);
    const news = host.logs.flatMap(({ message }) => /\(watch-\w+ for \S+\): ([\w ]+)\./.exec(message)?.[1] ?? []);
    expect(news).toEqual(['now active', 'ended as complete']);
  });

  test('it outlives a failing activity, and a configuration that has never been good', async () => {
    await watched(MINUTE);
    durable.delivery.around = () => Promise.reject(new Error('The store is down.'));
    await advance(2 * MINUTE);
    expect(await watches()).toMatchObject([{ runtime: 'running', status: { verdict: 'unknown' } }]);
    durable.delivery.around = undefined;
    await Promise.all([wipe('state'), writeConfig('jobs: [')]);
    await advance(2 * MINUTE);
    expect(await watches()).toMatchObject([
      { runtime: 'running', status: { summary: expect.stringContaining('is bad') } },
    ]);
    await configure();
    await advance(MINUTE);
    expect(await verdict()).toBe('active');
  });
});

describe('instances', () => {
  test('two sweeps that start the same watch at once make one', async () => {
    await configure({ mode: 'observe' });
    await pulumi.running('web');
    let starts = 0;
    durable.hooks.beforeRequest = async (method) => {
      if (method !== 'POST') return;
      starts++;
      await expect.poll(() => starts).toBe(2);
    };
    await host.fireTimer(`${JOB}-timer`);
    await sweep();
    expect([starts, await watches()]).toMatchObject([2, [{ id: expect.stringMatching(/^watch-\w{32}$/) }]]);
    expect(host.logs.filter(({ message }) => message.includes('started watch-'))).toHaveLength(1);
    expect(host.logs.filter(({ level }) => level === 'error')).toEqual([]);
  });

  test('a start that fails is logged, and the next sweep makes up for it', async () => {
    durable.hooks.beforeRequest = () => 500;
    await watched();
    expect(host.logs).toContainEqual({ level: 'error', message: expect.stringContaining('1 start failed') });
    durable.hooks.beforeRequest = undefined;
    await sweep();
    expect(await watches()).toHaveLength(1);
  });

  test('a cancelled watch takes no further step, and can be started again', async () => {
    await watched();
    const { id } = (await watches())[0]!;
    expect(await cancelWork(engine, store, id)).toMatchObject({ runtime: 'cancelled' });
    await advance(5 * MINUTE);
    expect(writes()).toEqual([]);
    await sweep();
    expect(await inspectWork(engine, id)).toMatchObject({ cluster: 'test', job: JOB, runtime: 'running' });
    expect(await listWork(engine, { job: JOB, cluster: 'other' }, Date.now())).toEqual([]);
    expect(await cancelWork(engine, store, `watch-${'0'.repeat(32)}`)).toBeUndefined();
    expect(await inspectWork(engine, '')).toBeUndefined();
  });

  test('a cancel holds when the extension loses its message, and does not pass to the next start', async () => {
    await watched();
    const { id } = (await watches())[0]!;
    durable.hooks.beforeRequest = (_method, path) => (path.endsWith('/terminate') ? 202 : undefined);
    expect(await cancelWork(engine, store, id)).toMatchObject({ runtime: 'running' });
    await advance(5 * MINUTE);
    expect([await watches(), writes()]).toMatchObject([[{ runtime: 'cancelled' }], []]);
    await sweep();
    await advance(MINUTE);
    expect(deletes()).toHaveLength(1);
  });

  test('a list has every running instance, and those that ended in the last hour', async () => {
    const [done] = await Promise.all([pulumi.running('done'), pulumi.running('busy')]);
    await sweep();
    await done.mark(['Complete'], 'Updated', Date.now());
    await advance(0);
    const ended = (await watches()).find(({ runtime }) => runtime === 'succeeded')!;
    vi.setSystemTime(Date.now() + 2 * HOUR);
    expect(await watches()).toMatchObject([{ runtime: 'running' }]);
    expect(await inspectWork(engine, ended.id)).toEqual(ended);
  });

  test('state from a later release ends a watch, and the next sweep starts it afresh', async () => {
    await watched(MINUTE);
    const [instance] = durable.instances.values();
    Object.assign(instance!.input!, { format: 2 });
    await advance(0);
    expect(instance?.output).toMatchObject({ ending: 'failed', status: { verdict: 'unreadable' } });
    await sweep();
    await advance(0);
    expect(await verdict()).toBe('active');
  });

  test('finished instances are purged after a week, and running ones never', async () => {
    const [done] = await Promise.all([pulumi.running('done'), pulumi.running('busy')]);
    await sweep();
    await done.mark(['Complete'], 'Updated', Date.now());
    await advance(0);
    const afterPurge = async (later: number) => {
      vi.setSystemTime(Date.now() + later);
      await host.fireTimer('long-work-purge');
      return [...durable.instances.values()].map(({ runtimeStatus }) => runtimeStatus).toSorted();
    };
    expect(await afterPurge(6 * DAY)).toEqual(['Completed', 'Running']);
    expect(await afterPurge(2 * DAY)).toEqual(['Running']);
  });
});
