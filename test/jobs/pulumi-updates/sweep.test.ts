import { beforeEach, describe, expect, test } from 'vitest';
import { HOUR, isoTime, MINUTE, SECOND } from '../../../lib/base/time.ts';
import type { RunReport } from '../../../lib/model/report.ts';
import { STACK_FINALIZER, STACKS, UPDATES } from '../../../lib/jobs/pulumi-updates/pulumi.ts';
import { PODS } from '../../../lib/kube/resources.ts';
import { agentLine, PULUMI_CRDS } from '../../../lib/sandbox/fixtures/pulumi.ts';
import type { PulumiRun } from '../../../lib/sandbox/pulumi-run.ts';
import { type CaretakerOptions, startBed, sweep } from '../../support/bed.ts';
import type { Fault } from '../../support/proxy.ts';
import { ago, LOG_CANARY, startPulumi } from '../../support/pulumi.ts';
import { storedText } from '../../support/records.ts';

const bed = await startBed({ fewKinds: true, crds: PULUMI_CRDS });
const { admin, proxy } = bed;
const pulumi = await startPulumi(bed);
const { stateOf, writes } = pulumi;
beforeEach(() => pulumi.clear());

const verdicts = ({ findings }: RunReport) => findings.map(({ verdict }) => verdict);
const isLogRead = ({ path }: { path: string }) => path.endsWith('/log');

/** Sweeps with one store, each time later by `after`. */
function sweeper(settings: object = {}, options: CaretakerOptions = {}) {
  let ahead = 0;
  const jobs = { 'pulumi-updates': { mode: 'enforce', ...settings } };
  const caretaker = bed.caretaker(jobs, { ...options, clock: () => Date.now() + ahead });
  const sweepAfter = (after = 0) => {
    ahead += after;
    return sweep(caretaker, 'pulumi-updates');
  };
  return Object.assign(sweepAfter, { caretaker });
}

function chatter(run: PulumiRun, lines: number, time: number, message = 'finished unary call with code OK') {
  for (let line = 0; line < lines; line++) run.log('cmd.serve.grpc', message, time);
}

describe('one sweep', () => {
  test('a silent Update is idle, a sweep never stops it, and no log text is kept', async () => {
    await pulumi.running('web', ago(31 * MINUTE));
    const sweepAfter = sweeper();
    await sweepAfter();
    const report = await sweepAfter(HOUR);
    expect(report.findings).toMatchObject([{ verdict: 'idle', evidence: { timeoutSeconds: 1800 } }]);
    expect(writes()).toEqual([]);
    expect(JSON.stringify(report) + (await storedText(sweepAfter.caretaker.store, 'state'))).not.toContain(LOG_CANARY);
  });

  test('with the Stacks unreadable, no timeout is assumed and no finalizer is removed', async () => {
    await pulumi.running('web', ago(40 * MINUTE));
    const done = await pulumi.queued('done');
    await done.mark(['Complete'], 'Updated', Date.now());
    await admin.delete(UPDATES, done.update);
    proxy.intercept(({ path }) => (path.endsWith('/stacks') ? { status: 403 } : undefined));
    const sweepAfter = sweeper();
    await sweepAfter();
    const report = await sweepAfter(10 * MINUTE);
    expect([report.status, verdicts(report), writes()]).toEqual(['partial', ['unknown'], []]);
  });

  test.for([0, -1, 1.5, 'many'])('maxConcurrentWatches: %s is refused by name', (maxConcurrentWatches) => {
    expect(() => sweeper({ maxConcurrentWatches })).toThrow(/maxConcurrentWatches must be a whole number, 1 or more/);
  });

  test.for(['/', '/apis/auto.pulumi.com/'])(
    "a proxy's 404 under %s does not mean that the operator is absent",
    async (prefix) => {
      proxy.intercept(({ path }) =>
        path.startsWith(prefix) ? { status: 404, body: '404 page not found' } : undefined,
      );
      expect(await sweeper()()).toMatchObject({ status: 'failed', errors: [expect.stringContaining('404')] });
    },
  );
});

describe('the log of a run that began 40 min ago', () => {
  test.for<Fault>([{ status: 403 }, { status: 503 }, 'stall', 'cut'])(
    'is unknown when its read gets %o',
    async (fault) => {
      await pulumi.running('web', ago(40 * MINUTE));
      proxy.intercept((request) => (isLogRead(request) ? fault : undefined));
      const report = await sweeper({}, { retryPolicy: fault === 'stall' ? { requestTimeout: 2 * SECOND } : {} })();
      expect([report.status, verdicts(report), writes()]).toEqual(['partial', ['unknown'], []]);
    },
  );

  test('is read again from its start when other lines crowd its activity out of the tail', async () => {
    const run = await pulumi.running('web', ago(40 * MINUTE));
    chatter(run, 500, ago(MINUTE));
    expect(verdicts(await sweeper()())).toEqual(['idle']);
    const asked = proxy.requests.filter(isLogRead).map(({ query }) => ['tailLines' in query, 'sinceTime' in query]);
    expect(asked).toEqual([
      [true, false],
      [false, true],
    ]);
  });

  test.for([
    { verdict: [], body: `${isoTime(ago(5 * HOUR)).replace('Z', '123456-05:00')} ${agentLine('pulumi', 'x', 0)}\n` },
    { verdict: ['unknown'], body: `${isoTime(ago(HOUR))} ${agentLine('pulumi', 'cut in mid-li', 0)}` },
    { verdict: ['unknown'], body: 'unable to retrieve container logs for containerd://1f2e\n' },
  ])('is $verdict when the reply is $body', async ({ verdict, body }) => {
    await pulumi.running('web', ago(40 * MINUTE));
    proxy.intercept((request) => (isLogRead(request) ? { status: 200, body } : undefined));
    expect(verdicts(await sweeper()())).toEqual(verdict);
  });
});

describe('stranded Updates', () => {
  async function restartedLate() {
    const began = ago(10 * MINUTE);
    const run = await pulumi.stranded('web', began);
    await run.startPod(began + 90 * SECOND);
    run.log('server', 'installing the project dependencies', began + 91 * SECOND);
    run.log('pulumi', 'added 200 packages', began + 92 * SECOND);
    run.log('server', 'installation completed', began + 93 * SECOND);
    return run;
  }

  async function crashed() {
    const run = await pulumi.running('web');
    const containerStatuses = [{ name: 'pulumi', state: { waiting: { reason: 'CrashLoopBackOff' } } }];
    await admin.patch(PODS, run.pod, { status: { containerStatuses } }, 'status');
    return run;
  }

  test.for([
    { state: 'its container started later, and has only installed', plant: restartedLate },
    { state: 'its container is not running', plant: crashed },
    { state: 'its pod is gone', plant: () => pulumi.stranded('web') },
  ])('one is aborted after two looks 2 min apart, when $state', async ({ plant }) => {
    const run = await plant();
    const sweepAfter = sweeper();
    expect([verdicts(await sweepAfter()), writes()]).toEqual([['stranded'], []]);
    expect((await sweepAfter(2 * MINUTE)).findings).toMatchObject([{ action: 'abort', outcome: 'done' }]);
    expect([await stateOf(run), writes()]).toEqual(['Failed:Aborted Complete', ['PATCH updates/web-1/status']]);
    expect(await admin.get(UPDATES, run.update)).toMatchObject({
      status: { observedGeneration: 1, endTime: expect.any(String) },
    });
  });

  test("a run that waited for its workspace starts at the operator's last status write", async () => {
    const run = await pulumi.queued('web');
    await run.startPod(ago(MINUTE));
    await run.begin(ago(3 * MINUTE));
    const sweepAfter = sweeper();
    await sweepAfter();
    const report = await sweepAfter(3 * MINUTE);
    expect([verdicts(report), report.figures.updatesRunning, writes()]).toEqual([[], 1, []]);
  });

  test('a pod that cannot be read is not a pod that is gone', async () => {
    await pulumi.running('web');
    proxy.intercept(({ path }) => (path.includes('/pods/') ? { status: 404, body: 'no route' } : undefined));
    const sweepAfter = sweeper();
    await sweepAfter();
    expect([verdicts(await sweepAfter(3 * MINUTE)), writes()]).toEqual([['unknown'], []]);
  });

  test('one that completes just before our patch keeps its own result', async () => {
    const run = await pulumi.stranded('web');
    const sweepAfter = sweeper();
    await sweepAfter();
    proxy.once(
      ({ method }) => method === 'PATCH',
      () => run.mark(['Complete'], 'Updated', Date.now()),
    );
    expect((await sweepAfter(2 * MINUTE)).findings).toMatchObject([{ outcome: 'changed' }]);
    expect([await stateOf(run), proxy.writes().map(({ status }) => status)]).toEqual(['Complete', [409]]);
  });

  test('a pod that outlasts its grace period is reported, and nothing is written', async () => {
    const run = await pulumi.running('web');
    await admin.delete(PODS, run.pod);
    expect([verdicts(await sweeper()(13 * MINUTE)), writes()]).toEqual([['pod-stuck'], []]);
  });
});

describe('complete Updates and their Stacks', () => {
  async function complete(name = 'web', time = Date.now()) {
    const run = await pulumi.queued(name);
    await run.mark(['Complete'], 'Updated', time);
    return run;
  }

  /** The report of the sweep that follows five minutes in which nothing was written. */
  async function afterFiveMinutes(sweepAfter: ReturnType<typeof sweeper>) {
    await sweepAfter();
    await sweepAfter(3 * SECOND);
    expect(writes()).toEqual([]);
    return sweepAfter(5 * MINUTE);
  }

  test('a result that its Stack cannot take in gets only its observedGeneration patched', async () => {
    const run = await complete();
    await admin.delete(UPDATES, run.update);
    expect(verdicts(await afterFiveMinutes(sweeper()))).toEqual(['unabsorbed']);
    expect(await admin.get(UPDATES, run.update)).toMatchObject({
      metadata: { generation: 2, finalizers: [STACK_FINALIZER] },
      status: { observedGeneration: 2 },
    });
    expect(await stateOf(run)).toBe('Complete');
  });

  test.for(['is gone', 'has moved on'])('that one finalizer is removed when the Stack %s', async (state) => {
    const run = await complete();
    await admin.patch(UPDATES, run.update, { metadata: { finalizers: ['example.com/other', STACK_FINALIZER] } });
    await admin.delete(UPDATES, run.update);
    if (state === 'is gone') await admin.delete(STACKS, run.stack);
    else await admin.patch(STACKS, run.stack, { status: { currentUpdate: null } }, 'status');
    expect(verdicts(await afterFiveMinutes(sweeper()))).toEqual(['stuck-finalizer']);
    expect((await admin.get(UPDATES, run.update))?.metadata.finalizers).toEqual(['example.com/other']);
  });

  test('if allowed it is cleared and then asked to reconcile, once, though the job state of the first half is lost', async () => {
    const run = await pulumi.queued('web');
    await admin.destroy(UPDATES, run.update);
    const sweepAfter = sweeper({ restartDanglingStacks: true });
    const { store } = sweepAfter.caretaker;
    await sweepAfter();
    const saved = (await store.read('state', 'memos/test/pulumi-updates.json'))!.data;
    expect((await afterFiveMinutes(sweepAfter)).findings).toMatchObject([{ action: 'clear', outcome: 'done' }]);
    await store.write('state', 'memos/test/pulumi-updates.json', saved);
    await sweepAfter(MINUTE);
    await sweepAfter(MINUTE);
    expect(writes()).toEqual(['PATCH stacks/web/status', 'PATCH stacks/web']);
    const stack = await admin.get(STACKS, run.stack);
    expect(stack?.metadata.annotations).toEqual({ 'pulumi.com/reconciliation-request': 'caretaker-web-1' });
    expect(stack?.status).toEqual({});
  });

  test('a restart that is half done outlasts a sweep that cannot list the Stacks', async () => {
    await admin.destroy(UPDATES, (await pulumi.queued('web')).update);
    const sweepAfter = sweeper({ restartDanglingStacks: true });
    expect((await afterFiveMinutes(sweepAfter)).findings).toMatchObject([{ action: 'clear', outcome: 'done' }]);
    proxy.intercept(({ path }) => (path.endsWith('/stacks') ? { status: 503 } : undefined));
    expect((await sweepAfter(MINUTE)).status).toBe('partial');
    proxy.intercept(undefined);
    await sweepAfter(MINUTE);
    expect(writes()).toEqual(['PATCH stacks/web/status', 'PATCH stacks/web']);
  });
});
