import { beforeEach, describe, expect, test } from 'vitest';
import { MINUTE } from '../../../lib/base/time.ts';
import { DISRUPTION_BUDGETS } from '../../../lib/jobs/node-health/disruption-budgets.ts';
import { NODES, PODS } from '../../../lib/kube/resources.ts';
import { startedPod } from '../../../lib/sandbox/fixtures/nodes.ts';
import { refusal } from '../../support/azure.ts';
import { isWrite } from '../../support/proxy.ts';
import { storedRecords } from '../../support/records.ts';
import { BAD, GOOD, startAksPool } from './aks-pool.ts';

const { proxy, admin, azure, scene, podOn, addNode, wedge, step, steps, finishDeleting, deleteCalls } =
  await startAksPool();

const readBad = async () => Object(await admin.get(NODES, BAD));
const DRAINED = ['cordon done', 'evict done', 'evict done', 'evict done'];

describe('on AKS', () => {
  test('an autoscaled pool loses the wedged machine, as a plan and the journal say', async () => {
    expect(await steps(2)).toEqual(DRAINED);
    expect(await step({ apply: false })).toMatchObject({ actions: ['replace planned'], irreversible: true });
    expect(deleteCalls()).toBe(0);
    expect(await step()).toMatchObject({
      verdict: 'replacing',
      actions: ['replace done'],
      report: { status: 'complete' },
    });
    scene.now += 10 * MINUTE;
    expect(await step()).toMatchObject({ verdict: 'replacing', actions: [] });
    await finishDeleting();
    expect((await step()).report.findings).toEqual([]);
    expect([scene.pool.machines.toSorted(), await admin.names(NODES), deleteCalls()]).toEqual([GOOD, GOOD, 1]);
    expect(await storedRecords(scene.store, 'journal')).toContainEqual(
      expect.objectContaining({ action: 'replace', irreversible: true }),
    );
    expect(azure.asked.arm.filter((path) => path.includes('operationresults'))).toEqual([]);
  });

  test('a fixed pool is held before the cordon, with its commands', async () => {
    scene.pool.minCount = undefined;
    const { reason, report } = await step();
    expect(reason).toMatch(/has no autoscaler.*--machine-names bad.*--node-count 4/);
    expect([report.figures.nodesToReplace, (await readBad()).spec.unschedulable]).toEqual([1, undefined]);
  });

  test.each([429, 503])('a delete that is answered %i is sent once, and again only after a look', async (status) => {
    await steps(2);
    azure.intercept((path) =>
      path.endsWith('/deleteMachines') ? { ...refusal(status, 'Busy'), headers: { 'retry-after': '0' } } : undefined,
    );
    expect(await step()).toMatchObject({ actions: ['replace failed'], why: expect.stringContaining(String(status)) });
    azure.intercept(undefined);
    expect([await steps(1), deleteCalls()]).toEqual([[], 1]);
    scene.now += 5 * MINUTE;
    expect([await steps(1), scene.pool.deleting, deleteCalls()]).toEqual([['replace done'], ['bad'], 2]);
  });

  test('while the pool cannot be read, nothing is cordoned', async () => {
    azure.intercept((path) =>
      path.includes('/agentPools/') ? { ...refusal(429, 'Busy'), headers: { 'retry-after': '0' } } : undefined,
    );
    expect(await step()).toMatchObject({ reason: expect.stringContaining('429'), report: { status: 'partial' } });
    expect((await readBad()).spec.unschedulable).toBeUndefined();
  });

  test('after a lost answer the request is not repeated, and a pod that starts does not reopen the node', async () => {
    await steps(2);
    azure.loseAnswer();
    expect((await step()).actions).toEqual(['replace failed']);
    scene.now += 10 * MINUTE;
    await admin.create(PODS, startedPod(podOn(BAD.name, 0)));
    expect([await steps(1), scene.pool.deleting, deleteCalls()]).toEqual([[], ['bad'], 1]);
    expect((await readBad()).spec.unschedulable).toBe(true);
  });

  test('a node that changes just before the request is judged again', async () => {
    await steps(2);
    proxy.once(isWrite, async () => {
      await admin.patch(NODES, BAD, { metadata: { annotations: { 'caretaker/keep': 'true' } } });
    });
    expect([await steps(1), deleteCalls()]).toEqual([['replace changed'], 0]);
  });
});

describe('after one replacement', () => {
  const NEXT = { node: 'good-1', maxReplacementsPerDay: 2, maxNodes: 2 };
  beforeEach(async () => {
    await steps(3);
    await finishDeleting();
    await Promise.all([addNode('new'), wedge('good-1')]);
    await steps(2);
  });

  test('the next waits for a new node to start a pod, and for the budget', async () => {
    expect(await step(NEXT)).toMatchObject({
      verdict: 'needs-replacement',
      reason: expect.stringContaining('No new node'),
    });
    await admin.create(PODS, startedPod(podOn('new', 0)));
    expect((await step()).actions).toEqual(['cordon budget']);
    expect((await step(NEXT)).actions).toEqual(['cordon done']);
  });

  test('a new node that wedges too stops the pool', async () => {
    await wedge('new');
    await steps(4, NEXT);
    expect(await step({ ...NEXT, node: 'new' })).toMatchObject({
      reason: expect.stringContaining('is wedged too'),
      report: { figures: { nodesToReplace: 2 } },
    });
    expect([deleteCalls(), await admin.names(NODES, { fieldSelector: 'spec.unschedulable=true' })]).toEqual([1, []]);
  });
});

test.each([
  ['karpenter.sh/termination', { 'karpenter.sh/nodepool': 'default' }],
  ['node.machine.sapcloud.io/machine-controller', {}],
])('beside the finalizer %s the Node is deleted, and Azure is not asked', async (finalizer, labels) => {
  await admin.patch(NODES, { name: 'good-1' }, { metadata: { labels } });
  await admin.patch(NODES, BAD, { metadata: { labels, finalizers: [finalizer] } });
  expect(await steps(4)).toEqual([...DRAINED, 'replace terminating']);
  expect((await readBad()).metadata).toMatchObject({ deletionTimestamp: expect.any(String), finalizers: [finalizer] });
  expect(deleteCalls()).toBe(0);
});

test('a disruption budget stops the drain, and a recovery then leaves the node as it was', async () => {
  const spec = { minAvailable: 1, selector: { matchLabels: { app: 'db' } } };
  await admin.create(DISRUPTION_BUDGETS, { metadata: { namespace: 'default', name: 'db' }, spec });
  await steps(2);
  expect(await step()).toMatchObject({
    actions: ['evict guard'],
    reason: expect.stringContaining('disruption budget db'),
    report: { figures: { nodesToReplace: 1 } },
  });
  await admin.create(PODS, startedPod(podOn(BAD.name, 0)));
  await step();
  const [bad, good] = [await readBad(), Object(await admin.get(NODES, { name: 'good-1' }))];
  expect([bad.spec, bad.metadata.annotations, deleteCalls()]).toEqual([good.spec, undefined, 0]);
});
