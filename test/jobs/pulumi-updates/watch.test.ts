import { describe, expect, test, vi } from 'vitest';
import { HOUR, MINUTE, SECOND } from '../../../lib/base/time.ts';
import { STACKS, UPDATES } from '../../../lib/jobs/pulumi-updates/pulumi.ts';
import { wholeObjectSchema } from '../../../lib/kube/objects.ts';
import { EVENTS, PODS } from '../../../lib/kube/resources.ts';
import { conditions, runningSince, update } from '../../../lib/sandbox/fixtures/pulumi.ts';
import { CONTAINERS } from '../../../lib/store/store.ts';
import { sweep as sweepByHand } from '../../support/bed.ts';
import { ago, LOG_CANARY, STOPPED, withTimeout } from '../../support/pulumi.ts';
import { storedRecords, storedText } from '../../support/records.ts';
import { JOB, startWatches } from '../../support/watches.ts';

const { bed, pulumi, store, host, durable, watches, status, verdict, deletes, events, configure, sweep, watched } =
  await startWatches();
const { admin, proxy } = bed;
const { kubelet, stateOf, writes } = pulumi;
const { advance } = durable;

/** A run whose pod the watch has just deleted. */
async function stopping() {
  const run = await watched();
  await advance(MINUTE);
  expect([await verdict(), deletes().length]).toEqual(['stopping', 1]);
  return run;
}

describe('a run that must be left alone', () => {
  test(
    'one that talks for 14 h is never written to, and its history stays the same size',
    { timeout: 10 * MINUTE },
    async () => {
      await configure({ pollInterval: '10m' });
      const run = await watched(MINUTE);
      const [instance] = durable.instances.values();
      const [sizes, verdicts] = [new Set<number>(), new Set<unknown>()];
      proxy.reset();
      for (let minutes = 0; minutes < 14 * 60; minutes += 10) {
        run.log('pulumi', `still creating ${LOG_CANARY}`, Date.now());
        await advance(10 * MINUTE);
        verdicts.add(await verdict());
        // The first generation's input holds no clock yet, and the digits of a duration vary.
        if (minutes > 0)
          sizes.add(JSON.stringify([instance?.history, instance?.input]).replace(/\d[\dms]*/g, '0').length);
      }
      expect([[...verdicts], sizes.size, writes()]).toEqual([['active'], 1, []]);
      expect(proxy.requests).toHaveLength(4 * (14 * 6 + 1));
      expect(JSON.stringify(instance)).not.toContain(LOG_CANARY);
    },
  );

  test('its status gives the verdict, the silence and the deadline', async () => {
    const began = Math.floor(ago(10 * MINUTE) / SECOND) * SECOND;
    await pulumi.running('web', began);
    await sweep();
    await advance(0);
    expect(await status()).toMatchObject({
      verdict: 'active',
      summary: expect.stringMatching(/^Silent for 10m\w*; the limit is 30m/),
      update: 'default/web-1',
      deadline: new Date(began + 30 * MINUTE).toISOString(),
    });
  });

  test.for([
    { override: '2h', expected: 'active' },
    { override: '0', expected: 'active' },
    { override: 'soon', expected: 'bad-timeout' },
    { override: '-5m', expected: 'bad-timeout' },
  ])('one that is silent for 40 min, with the override $override', async ({ override, expected }) => {
    await admin.patch(UPDATES, (await watched(40 * MINUTE)).update, withTimeout(override));
    await advance(5 * MINUTE);
    expect([await verdict(), writes()]).toEqual([expected, []]);
  });

  test('one that is refreshing, and silent for 40 min', async () => {
    await admin.patch(UPDATES, (await watched(40 * MINUTE)).update, { spec: { refresh: true } });
    await advance(2 * MINUTE);
    expect([(await status())?.summary, writes()]).toEqual([
      expect.stringContaining('2h, from the refreshIdleTimeout'),
      [],
    ]);
  });

  test('one that speaks between the warning and the confirmation is active again', async () => {
    const run = await watched();
    await advance(30 * SECOND);
    run.log('pulumi', 'created', Date.now());
    await advance(5 * MINUTE);
    expect([await verdict(), writes()]).toEqual(['active', ['POST events']]);
  });

  test('one that talks on a node whose clock is an hour slow', async () => {
    const run = await watched(2 * HOUR);
    for (let poll = 0; poll < 4; poll++) {
      run.log('pulumi', 'still creating', ago(HOUR) + poll * SECOND);
      await advance(poll === 0 ? 0 : MINUTE);
    }
    expect([await verdict(), deletes()]).toEqual(['active', []]);
  });

  test('one whose log cannot be read', async () => {
    await watched();
    proxy.intercept(({ path }) => (path.endsWith('/log') ? { status: 403 } : undefined));
    await advance(5 * MINUTE);
    expect([await verdict(), writes()]).toEqual(['unknown', []]);
  });

  test('one whose log now ends before lines that were already read', async () => {
    const run = await watched(29 * MINUTE);
    run.log('cmd.serve.grpc', 'finished unary call', Date.now());
    await advance(0);
    kubelet.rotate(run.pod);
    run.log('pulumi', 'Updating (prod):', ago(HOUR));
    await advance(5 * MINUTE);
    expect([await verdict(), writes()]).toEqual(['unknown', []]);
  });

  test('one that shares its pod with a run that is not idle gets only an Event', async () => {
    const run = await watched();
    const status = { conditions: conditions(['Progressing'], 'Progressing', Date.now()) };
    await admin.create(UPDATES, { ...update(run.stack, 'by-hand'), status });
    await advance(5 * MINUTE);
    expect([await stateOf(run), writes()]).toEqual(['Progressing', ['POST events']]);
  });

  const KEEP = { metadata: { labels: { 'caretaker/keep': 'true' } } };

  test('one that shares its pod with an idle run that is marked to keep', async () => {
    const run = await watched();
    const status = { conditions: conditions(['Progressing'], 'Progressing', Date.now()) };
    const { metadata } = await admin.create(UPDATES, { ...update(run.stack, 'by-hand'), status });
    await admin.patch(UPDATES, metadata, { metadata: { ...KEEP.metadata, ...withTimeout('1m').metadata } });
    await advance(5 * MINUTE);
    expect([(await watches())[0]?.status.summary, deletes()]).toEqual([expect.stringMatching(/by-hand.*keep/), []]);
  });

  test.for([
    {
      state: 'pod has no owner',
      resource: PODS,
      patch: { metadata: { ownerReferences: null } },
      why: 'label or owner',
    },
    { state: 'pod has no label', resource: PODS, patch: { metadata: { labels: null } }, why: 'label or owner' },
    { state: 'pod is marked to keep', resource: PODS, patch: KEEP, why: 'caretaker/keep' },
    { state: 'Update is marked to keep', resource: UPDATES, patch: KEEP, why: 'caretaker/keep' },
  ])('one whose $state', async ({ resource, patch, why }) => {
    const run = await watched();
    await admin.patch(resource, resource === PODS ? run.pod : run.update, patch);
    await advance(3 * MINUTE);
    expect([(await status())?.summary, deletes()]).toEqual([expect.stringContaining(why), []]);
    // The warning promises no delete.
    expect(proxy.writes().map(({ body }) => JSON.parse(body).message)).toEqual([expect.stringContaining(why)]);
  });

  test('one whose container restarted after the warning is stranded, and keeps its pod', async () => {
    const run = await watched();
    await advance(0);
    kubelet.rotate(run.pod);
    run.log('cmd.serve', 'Pulumi Kubernetes Agent', Date.now());
    await admin.patch(PODS, run.pod, { status: runningSince(Date.now()) }, 'status');
    await advance(3 * MINUTE);
    expect([await verdict(), deletes()]).toEqual(['stranded', []]);
  });

  test('one that flips with TransientFailure while it has no pod is queued', async () => {
    const run = await watched(MINUTE);
    await admin.destroy(PODS, run.pod);
    for (const isProgressing of [false, true, false, true]) {
      await (isProgressing ? run.begin(Date.now() + MINUTE) : run.mark([], 'TransientFailure', Date.now()));
      await advance(MINUTE);
      expect(await verdict()).toBe('queued');
    }
    expect(writes()).toEqual([]);
  });
});

describe('a silent run', () => {
  test('is warned, loses its pod once and gracefully, and ends as IdleTimeout', async () => {
    const run = await watched();
    const { uid } = (await admin.get(PODS, run.pod))!.metadata;
    for (let line = 0; line < 300; line++) run.log('cmd.serve.grpc', 'finished unary call', Date.now());
    await advance(59 * SECOND);
    expect([await events(), deletes()]).toEqual([['IdleWarning'], []]);
    await advance(SECOND);
    expect(deletes().map(({ body }) => JSON.parse(body))).toEqual([
      { apiVersion: 'v1', kind: 'DeleteOptions', preconditions: { uid }, propagationPolicy: 'Background' },
    ]);

    await run.reactToDeletion(Date.now());
    await advance(MINUTE);
    expect([await stateOf(run), await events(), deletes().length]).toEqual([
      STOPPED,
      ['CaretakerDeleted', 'IdleTimeout', 'IdleWarning'],
      1,
    ]);
    expect(await watches()).toMatchObject([
      { runtime: 'succeeded', status: { verdict: 'stopped', summary: expect.stringContaining('pulumi cancel') } },
    ]);
    expect(await storedRecords(store, 'journal')).toContainEqual(
      expect.objectContaining({ action: 'stop', backup: expect.objectContaining({ scope: 'metadata' }) }),
    );
    const kept = JSON.stringify([host.logs, ...durable.instances.values()]) + (await storedText(store, ...CONTAINERS));
    expect(kept).not.toContain(LOG_CANARY);
  });

  test("on its Stack's last retry says so before and after the stop, and the stall is then reported", async () => {
    const run = await watched();
    await run.retryAfter(2);
    await advance(MINUTE);
    await run.reactToDeletion(Date.now());
    await run.recordFailure(Date.now());
    await advance(MINUTE);
    const messages = (
      await admin.reader.list(EVENTS, wholeObjectSchema, { fieldSelector: 'involvedObject.kind=Update' })
    ).map(({ message }) => message);
    const warning = expect.stringContaining('This is the last retry of the Stack web');
    expect([...messages, (await status())?.summary]).toEqual([warning, warning, warning]);
    expect((await sweepByHand(bed.caretaker({}), JOB)).findings).toMatchObject([
      { object: { kind: 'Stack' }, verdict: 'stalled' },
    ]);
  });

  test('is not stopped on reads that are over 30 s old, but on the next that are fresh', async () => {
    await watched();
    await advance(0);
    proxy.intercept(({ path }) => {
      if (path.endsWith('/log')) vi.setSystemTime(Date.now() + 31 * SECOND);
    });
    await advance(5 * MINUTE);
    expect([(await status())?.summary, deletes()]).toEqual([expect.stringContaining('too old'), []]);
    proxy.reset();
    await advance(2 * MINUTE);
    expect(deletes()).toHaveLength(1);
  });

  test('whose delete is refused, and whose pod is then evicted, is not said to have been stopped', async () => {
    const run = await watched();
    proxy.intercept(({ method }) => (method === 'DELETE' ? { status: 403 } : undefined));
    await advance(MINUTE);
    expect(deletes()).toHaveLength(1);
    await admin.delete(PODS, run.pod);
    await run.reactToDeletion(Date.now());
    await advance(MINUTE);
    expect([await stateOf(run), await verdict()]).toEqual(['Failed:Unknown Complete', 'complete']);
  });

  test('whose pod someone else has deleted is not said to have been stopped', async () => {
    const run = await watched();
    await admin.delete(PODS, run.pod);
    await advance(3 * MINUTE);
    expect((await status())?.summary).toContain('Something else is already deleting');
    await run.reactToDeletion(Date.now());
    await advance(MINUTE);
    expect([await stateOf(run), await verdict(), deletes()]).toEqual(['Failed:Unknown Complete', 'complete', []]);
  });

  test('is stopped though it is terminating, and keeps its finalizer', async () => {
    const run = await watched();
    await admin.delete(UPDATES, run.update);
    await advance(MINUTE);
    await run.reactToDeletion(Date.now());
    await advance(MINUTE);
    expect(await stateOf(run)).toBe(STOPPED);
  });

  test('whose log is emptied has its clock restarted, once', async () => {
    const run = await watched(20 * MINUTE);
    await advance(0);
    kubelet.rotate(run.pod);
    await advance(10 * MINUTE);
    run.log('cmd.serve.grpc', 'finished unary call', Date.now());
    await advance(20 * MINUTE);
    expect([await verdict(), writes()]).toEqual(['active', []]);
    await advance(2 * MINUTE);
    expect(deletes()).toHaveLength(1);
  });

  test.for([
    { result: 'a success', holding: ['Complete'], reason: 'Updated', expected: 'Complete' },
    {
      result: 'a failure of its own',
      holding: ['Failed', 'Complete'],
      reason: 'UpdateFailed',
      expected: 'Failed:UpdateFailed Complete',
    },
    { result: 'Aborted', holding: ['Failed', 'Complete'], reason: 'Aborted', expected: STOPPED },
  ])('that ends as $result while its pod stops is left as $expected', async ({ holding, reason, expected }) => {
    const run = await stopping();
    await run.mark(holding, reason, Date.now());
    await advance(MINUTE);
    expect([await stateOf(run), (await watches())[0]?.runtime]).toEqual([expected, 'succeeded']);
  });

  test('is ended by us once the grace period and 2 min are over, if its pod is gone', async () => {
    const run = await stopping();
    await admin.destroy(PODS, run.pod);
    await run.startPod(Date.now());
    await advance(10 * MINUTE);
    expect(await stateOf(run)).toBe('Progressing');
    await advance(5 * MINUTE);
    expect([await stateOf(run), await verdict(), deletes().length]).toEqual([STOPPED, 'stopped', 1]);
  });

  test('only raises an alert while its pod is still terminating, whatever the log says', async () => {
    const run = await stopping();
    run.log('pulumi', '^C received; cancelling.', Date.now());
    await advance(20 * MINUTE);
    expect([await stateOf(run), await verdict()]).toEqual(['Progressing', 'pod-stuck']);
    expect(writes()).toEqual(['POST events', 'DELETE pods/web-workspace-0', 'POST events', 'POST events']);
    await admin.destroy(PODS, run.pod);
    await advance(MINUTE);
    expect(await stateOf(run)).toBe(STOPPED);
  });

  test('keeps a result that the operator writes just before our terminal patch', async () => {
    const run = await stopping();
    await admin.destroy(PODS, run.pod);
    proxy.once(
      ({ method }) => method === 'PATCH',
      () => run.mark(['Complete'], 'Updated', Date.now()),
    );
    await advance(15 * MINUTE);
    const patches = proxy.writes().filter(({ method }) => method === 'PATCH');
    expect([await stateOf(run), patches.map(({ status }) => status)]).toEqual(['Complete', [409]]);
  });

  test('that the operator begins again on the new pod is a new run, and is not ended', async () => {
    const run = await stopping();
    await admin.destroy(PODS, run.pod);
    await run.startPod(Date.now());
    await run.begin(Date.now());
    await advance(20 * MINUTE);
    expect([await stateOf(run), await verdict()]).toEqual(['Progressing', 'active']);
  });

  test.for(['maxStopsPerStackPerDay', 'maxDeletesPerHour'])('waits while %s is spent', async (setting) => {
    await configure({ [setting]: 1 });
    const run = await stopping();
    await run.reactToDeletion(Date.now());
    await admin.patch(STACKS, run.stack, withTimeout('1m'));
    const status = { conditions: conditions(['Progressing'], 'Progressing', Date.now()) };
    await admin.create(UPDATES, { ...update(run.stack, 'retry'), status });
    await sweep();
    await advance(5 * MINUTE);
    expect([(await watches())[0]?.status.summary, deletes().length]).toEqual([expect.stringContaining(setting), 1]);
  });
});

describe('delivery at least once', () => {
  test('a delete whose reply is lost is not sent to the next pod', async () => {
    const run = await watched();
    proxy.intercept(async ({ method }) => {
      if (method !== 'DELETE') return undefined;
      if (deletes().length === 1) return 'cut';
      await run.reactToDeletion(Date.now());
      return undefined;
    });
    await advance(5 * MINUTE);
    expect(deletes().map(({ status }) => status)).toEqual([200, 409]);
    expect([await stateOf(run), (await admin.get(PODS, run.pod))?.metadata.deletionTimestamp]).toEqual([
      STOPPED,
      undefined,
    ]);
  });
});
