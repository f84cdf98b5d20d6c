import fc from 'fast-check';
import * as z from 'zod';
import { beforeEach, describe, expect, test } from 'vitest';
import { fleetStatus } from '../../../lib/report/status.ts';
import { HOUR, MINUTE } from '../../../lib/base/time.ts';
import { refOf } from '../../../lib/model/object-ref.ts';
import { wholeObjectSchema } from '../../../lib/kube/objects.ts';
import { EVENTS, NAMESPACES, NODES, pathOf, PODS } from '../../../lib/kube/resources.ts';
import { readyNode, sandboxEvent, startedPod, stuckPod } from '../../../lib/sandbox/fixtures/nodes.ts';
import type { Store } from '../../../lib/store/store.ts';
import { startBed, sweep } from '../../support/bed.ts';
import { paste } from '../../support/kubectl.ts';
import { isWrite } from '../../support/proxy.ts';
import { storedRecords } from '../../support/records.ts';

// What the job reads and writes, on a real API server. Its verdicts are in test/unit/jobs/node-health.

const bed = await startBed();
const { admin, proxy } = bed;

// On a fifth minute, and in whole seconds, as Kubernetes keeps times.
const START = Date.parse('2030-01-31T09:00:00Z');
const P = 'node-healer.aro-hcp.azure.com';
const NODE = { name: 'node' };
const OURS = { key: 'caretaker/wedged', effect: 'NoSchedule' };
const BUDGETS = { apiVersion: 'policy/v1', kind: 'PodDisruptionBudget', plural: 'poddisruptionbudgets' };
const namespace = 'default';
let now: number;
let store: Store;
let serial = 0;

const podSpec = (age: number, node: string, owner = 'web') => ({
  namespace,
  name: `pod-${++serial}`,
  node,
  since: now - age,
  owner,
});

function stuck({ count = 2, node = NODE.name, owner = 'web', phase = 'Pending', event = {} } = {}) {
  const create = async () => {
    const manifest = stuckPod(podSpec(15 * MINUTE, node, owner));
    const pod = await admin.create(PODS, { ...manifest, status: { ...manifest.status, phase } });
    await admin.create(EVENTS, { ...sandboxEvent(pod, now - MINUTE), ...event });
    return refOf(PODS, pod);
  };
  return Promise.all(Array.from({ length: count }, create));
}

const started = (age = 0) => admin.create(PODS, startedPod(podSpec(age, NODE.name)));
const editNode = (metadata: object) => admin.patch(NODES, NODE, { metadata });
const readNode = async (key = NODE) => Object(await admin.get(NODES, key));
const conditionOf = (node) => node.status.conditions.find(({ type }) => type === 'SandboxWedged');
const isTainted = (node) => node.spec.taints?.some(({ key }) => key === OURS.key) ?? false;
const evicted = async () =>
  (await admin.reader.listMetadata(PODS))
    .filter(({ metadata }) => metadata.deletionTimestamp)
    .map(({ metadata }) => metadata.name);

/** Enforces once, and reads the node and its Events back. */
async function check(settings: object = {}, request: Parameters<typeof sweep>[2] = {}) {
  // The server's cache, which nominates, runs a moment behind.
  for (const resource of [NODES, PODS]) {
    const current = await admin.reader.listMetadata(resource);
    await expect.poll(() => admin.reader.listMetadata(resource, { cached: true })).toEqual(current);
  }
  proxy.requests.length = 0;
  const caretaker = bed.caretaker({ 'node-health': { mode: 'enforce', ...settings } }, { clock: () => now, store });
  const report = await sweep(caretaker, 'node-health', request);
  const node = await readNode();
  return {
    report,
    node,
    label: node.metadata?.labels?.[`${P}/status`],
    annotations: node.metadata?.annotations,
    writes: proxy.writes().length,
    events: await admin.reader.list(EVENTS, wholeObjectSchema, { fieldSelector: 'involvedObject.kind=Node' }),
  };
}

async function startAfresh() {
  now = START;
  store = bed.caretaker({}).store;
  await bed.clear(PODS, EVENTS, NODES, BUDGETS);
  await admin.create(NODES, readyNode(NODE.name));
}
beforeEach(startAfresh);

describe('the label', () => {
  beforeEach(() => stuck());

  test('the first sweep sets it, its annotations and a Warning, and status counts the node as open', async () => {
    expect(await check()).toMatchObject({
      label: 'wedged',
      annotations: {
        [`${P}/detector`]: 'swift-vf-teardown',
        [`${P}/reason`]: expect.stringContaining('2 pods'),
        [`${P}/signature`]: 'no such network interface',
        [`${P}/observed-at`]: '2030-01-31T09:00:00Z',
      },
      events: [{ type: 'Warning', reason: 'NodeHealthLabeled' }],
      report: { status: 'complete', figures: { wedgedNodes: 1 }, findings: [{ action: 'label', outcome: 'done' }] },
    });
    const { jobs } = (await fleetStatus(store, [{ name: 'test' }], now)).clusters[0]!;
    expect(jobs.find(({ job }) => job === 'node-health')?.lastRun?.openFindings).toBe(1);
  });

  test('with no steps, nothing but labels and Events is ever written, and a success removes all five keys', async () => {
    const { spec, status } = await readNode();
    await check();
    now += 5 * HOUR;
    expect(await check()).toMatchObject({ label: 'wedged', writes: 0 });
    await started();
    const { node, ...result } = await check();
    expect([node.spec, node.status, node.metadata.annotations]).toEqual([spec, status, undefined]);
    expect(result).toMatchObject({ label: undefined, report: { figures: { wedgedNodes: 0 } } });
    expect(result.events).toContainEqual(expect.objectContaining({ type: 'Normal', reason: 'NodeHealthUnlabeled' }));
  });

  test('a stripped annotation is repaired, and the first time is kept', async () => {
    await check();
    await editNode({ annotations: { [`${P}/reason`]: null } });
    now += MINUTE;
    expect((await check()).annotations).toMatchObject({
      [`${P}/reason`]: expect.stringContaining('2 pods'),
      [`${P}/observed-at`]: '2030-01-31T09:00:00Z',
    });
  });

  test('an annotation that someone has edited is theirs, and outlives the label', async () => {
    await check();
    await editNode({ annotations: { [`${P}/reason`]: 'see the incident' } });
    await started();
    const { label, annotations } = await check();
    expect([label, annotations]).toEqual([undefined, { [`${P}/reason`]: 'see the incident' }]);
  });

  test.each([
    ['mgmt-agent', 'wedged'],
    ['kube-caretaker', undefined],
  ])('beside ARO-HCP, a label that %s wrote ends as %s', async (fieldManager, left) => {
    const labelPrefix = 'node-health.aro-hcp.azure.com';
    const metadata = {
      labels: { [`${labelPrefix}/status`]: 'wedged' },
      annotations: { [`${labelPrefix}/detector`]: 'swift-vf-teardown' },
    };
    const request = { what: 'label', method: 'PATCH', contentType: 'application/merge-patch+json' } as const;
    await admin.send(z.unknown(), {
      ...request,
      path: pathOf(NODES, NODE),
      query: { fieldManager },
      body: { metadata },
    });
    await started();
    expect((await check({ labelPrefix })).node.metadata.labels[`${labelPrefix}/status`]).toBe(left);
  });

  test('it is removed from a node whose fields are not tracked', async () => {
    await editNode({ managedFields: [{}] });
    expect((await check()).node.metadata).toMatchObject({ labels: { [`${P}/status`]: 'wedged' } });
    expect((await readNode()).metadata.managedFields).toBeUndefined();
    await started();
    expect(await check()).toMatchObject({ label: undefined, annotations: undefined });
  });

  test('under an earlier prefix it stays while the node is wedged, and goes when it recovers', async () => {
    const { labels } = (await readNode()).metadata;
    await check({ labelPrefix: 'old.example.com' });
    expect((await check()).node.metadata.labels).toMatchObject({ 'old.example.com/status': 'wedged' });
    await started();
    const { node, annotations } = await check();
    expect([node.metadata.labels, annotations]).toEqual([labels, undefined]);
  });

  test('a conflict over it is reported', async () => {
    await editNode({ labels: { [`${P}/status`]: 'maintenance' } });
    expect(await check()).toMatchObject({
      label: 'maintenance',
      writes: 0,
      report: { findings: [{ verdict: 'wedged', reason: expect.stringContaining('someone else') }] },
    });
  });
});

const beforeWrite = (act: () => Promise<unknown>) =>
  proxy.once(isWrite, async () => {
    await act();
  });

describe('faults and races', () => {
  beforeEach(() => stuck());

  test('a node deleted before the patch gets no Event', async () => {
    beforeWrite(() => admin.delete(NODES, NODE));
    expect(await check()).toMatchObject({ events: [], report: { findings: [{ outcome: 'already-gone' }] } });
  });

  test('after a conflict it reads and decides again', async () => {
    beforeWrite(() => editNode({ labels: { touched: 'yes' } }));
    expect(await check()).toMatchObject({ label: 'wedged', events: [{}], report: { findings: [{ outcome: 'done' }] } });
  });

  test('the re-evaluation respects what it finds', async () => {
    beforeWrite(() => editNode({ labels: { [`${P}/status`]: 'maintenance' } }));
    expect(await check()).toMatchObject({
      label: 'maintenance',
      writes: 1,
      report: { findings: [{ outcome: 'changed' }] },
    });
  });

  test('there is no third attempt', async () => {
    proxy.intercept(({ method }) => (method === 'PATCH' ? { status: 409 } : undefined));
    expect(await check()).toMatchObject({ writes: 2, report: { findings: [{ outcome: 'changed' }] } });
  });

  test('a failed Event is not fatal', async () => {
    proxy.intercept(({ method }) => (method === 'POST' ? { status: 403 } : undefined));
    expect(await check()).toMatchObject({ label: 'wedged', events: [], report: { status: 'complete' } });
  });

  test.each(['status.phase=Pending', 'spec.nodeName=node', 'type=Warning'])(
    'nothing is written when the list by %s fails',
    async (selector) => {
      const fail = () =>
        proxy.intercept(({ query }) => (query.fieldSelector?.includes(selector) ? { status: 500 } : undefined));
      const nothing = { writes: 0, report: { status: expect.stringMatching(/partial|failed/) } };
      fail();
      expect(await check()).toMatchObject(nothing);
      proxy.reset();
      await check();
      await started();
      fail();
      expect(await check()).toMatchObject({ ...nothing, label: 'wedged' });
    },
  );

  test('a labelled node still counts as wedged while it cannot be read', async () => {
    await check();
    proxy.intercept(({ path }) => (path.endsWith(`/nodes/${NODE.name}`) ? { status: 503 } : undefined));
    expect(await check()).toMatchObject({
      writes: 0,
      report: {
        status: 'partial',
        figures: { wedgedNodes: 1 },
        findings: [{ reason: expect.stringContaining('503') }],
      },
    });
  });

  test("one suspect's failed read does not starve another", async () => {
    await admin.create(NODES, readyNode('another'));
    await stuck({ node: 'another' });
    proxy.intercept(({ query }) => (query.fieldSelector === 'spec.nodeName=another' ? { status: 500 } : undefined));
    expect(await check()).toMatchObject({ label: 'wedged', report: { status: 'partial' } });
  });
});

const healing = (steps = ['condition', 'taint', 'evict'], more: object = {}) => ({
  remediate: { steps, after: 0, ...more },
});
/** Not a fifth minute, so only the label and the Pending pods lead to a node. */
const QUICK = { tick: START + MINUTE };

describe('what it reads', () => {
  /** Every run of any job first reads which cluster it is on. */
  const own = () => proxy.requests.slice(1);
  const paths = () =>
    own()
      .map(({ path }) => path.replace('/api/v1/', ''))
      .toSorted();

  test.each([{}, healing()])('a quiet tick makes 2 requests, both to the cache, with %j', async (settings) => {
    await started(HOUR);
    expect((await check(settings, QUICK)).report).toMatchObject({ status: 'complete', figures: { wedgedNodes: 0 } });
    expect(paths()).toEqual(['nodes', 'pods']);
    expect(own().map(({ query, reply }) => [query.resourceVersion, String(reply).includes('Running')])).toEqual([
      ['0', false],
      ['0', false],
    ]);
  });

  test('every fifth minute it also lists Events, once', async () => {
    await check({}, { tick: START });
    expect(paths()).toEqual(['events', 'nodes', 'pods']);
  });

  test('once an hour, pods in phase Running lead to their node though their Events have expired', async () => {
    await stuck({ phase: 'Running' });
    await bed.clear(EVENTS);
    const verdicts = async (minute: number) =>
      (await check({}, { tick: START - (START % HOUR) + minute * MINUTE })).report.findings.map(
        ({ verdict }) => verdict,
      );
    expect(await verdicts(30)).toEqual([]);
    expect(await verdicts(35)).toEqual(['suspect']);
  });

  test('no pods or Events are read for a node that no detector covers', async () => {
    await stuck();
    await editNode({ labels: { 'kubernetes.azure.com/podnetwork-swiftv2-enabled': null } });
    await check({ detectors: ['swift-vf-teardown'] }, QUICK);
    expect(paths()).toEqual(['nodes', 'nodes/node', 'pods']);
  });

  test('a crowd of stuck pods in phase Running is placed by its Events, with no read of each', async () => {
    await stuck({ count: 101, phase: 'Running', event: { source: { host: NODE.name } } });
    expect((await check()).label).toBe('wedged');
    expect(paths().filter((path) => path.includes('pods'))).toEqual(['pods', 'pods']);
  });

  test('many suspects share one consistent list of pods, and all are labelled', async () => {
    for (let index = 0; index < 12; index++) {
      await admin.create(NODES, readyNode(`node-${index}`));
      await stuck({ node: `node-${index}` });
    }
    await check({}, QUICK);
    expect(await admin.names(NODES, { labelSelector: `${P}/status=wedged` })).toHaveLength(12);
    expect(proxy.requests.filter(({ path, query }) => path.endsWith('pods') && !query.resourceVersion)).toHaveLength(1);
  });
});

describe('healing', () => {
  const TAINT_ONLY = healing(['taint']);
  const evictions = () => proxy.requests.filter(({ path }) => path.endsWith('/eviction'));
  const outcomes = ({ report }: Awaited<ReturnType<typeof check>>) =>
    report.findings.flatMap(({ action, outcome, heldBy }) => (action ? [[action, heldBy ?? outcome].join(' ')] : []));

  async function untilTainted(settings = healing()) {
    await check(settings, QUICK);
    expect(isTainted((await check(settings, QUICK)).node)).toBe(true);
  }

  /** No disruption controller runs here, so the budget's status is written by hand. */
  function protect(app: string, name = app) {
    const status = {
      observedGeneration: 1,
      disruptionsAllowed: 0,
      currentHealthy: 0,
      desiredHealthy: 1,
      expectedPods: 2,
    };
    const spec = { minAvailable: 1, selector: { matchLabels: { app } } };
    return admin.create(BUDGETS, { metadata: { namespace, name }, spec, status });
  }

  let pods: Awaited<ReturnType<typeof stuck>>;
  async function plant() {
    await admin.create(NODES, readyNode('spare'));
    pods = await stuck();
  }
  beforeEach(plant);

  test('each step shows in a plan, which writes nothing, and is then journalled with its evidence', async () => {
    for (const actions of [['label'], ['taint'], ['evict', 'evict']]) {
      const plan = await check(healing(), { apply: false });
      expect([outcomes(plan), plan.writes]).toEqual([actions.map((action) => `${action} planned`), 0]);
      expect(outcomes(await check(healing()))).toEqual(actions.map((action) => `${action} done`));
    }
    const preconditions = evictions().map(({ body }) => JSON.parse(body).deleteOptions.preconditions.uid);
    expect(preconditions).toEqual(expect.arrayContaining(pods.map(({ uid }) => uid)));
    expect((await evicted()).toSorted()).toEqual(pods.map(({ name }) => name).toSorted());

    const { reason } = (await storedRecords(store, 'journal')).find(({ action }) => action === 'taint');
    for (const part of [...pods.map(({ name }) => name), 'route ip+net: no such network interface']) {
      expect(reason).toContain(part);
    }
  });

  test('the condition touches no other, and its time moves only with its status', async () => {
    const settings = healing(['condition']);
    const others = [
      { type: 'Ready', status: 'True', lastHeartbeatTime: '2030-01-01T00:00:00Z', lastTransitionTime: null },
    ];
    // A kubelet reports between the label and the condition.
    proxy.once(
      ({ path }) => path.endsWith('/status'),
      async () => {
        await admin.patch(NODES, NODE, { status: { conditions: others } }, 'status');
      },
    );
    const { node } = await check(settings);
    expect(conditionOf(node)).toMatchObject({ status: 'True', lastTransitionTime: '2030-01-31T09:00:00Z' });
    expect(node.status.conditions.filter((each) => each !== conditionOf(node))).toEqual(others);

    now += HOUR;
    await stuck();
    expect(await check(settings)).toMatchObject({ writes: 0 });
    await started();
    expect(conditionOf((await check(settings)).node)).toMatchObject({
      status: 'False',
      lastTransitionTime: '2030-01-31T10:00:00Z',
    });
    expect(await check(settings)).toMatchObject({ writes: 0 });
  });

  test("a success lifts all that is ours in one sweep, and nobody else's taint or cordon", async () => {
    const before = await readNode();
    await untilTainted();
    const theirs = [
      ...before.spec.taints,
      { key: 'gpu', value: 'a100', effect: 'NoExecute', timeAdded: '2030-01-01T00:00:00Z' },
    ];
    await admin.patch(NODES, NODE, { spec: { unschedulable: true, taints: [OURS, ...theirs] } });
    await started();
    const { node } = await check(healing(), QUICK);
    expect(node.spec).toEqual({ unschedulable: true, taints: theirs });
    expect([node.metadata.labels, node.metadata.annotations]).toEqual([before.metadata.labels, undefined]);
    expect([conditionOf(node).status, await evicted()]).toEqual(['False', []]);
  });

  test('a taint that someone adds between the read and the write is not lost', async () => {
    await check(TAINT_ONLY);
    const theirs = { key: 'gpu', effect: 'NoSchedule' };
    const { taints } = (await readNode()).spec;
    beforeWrite(() => admin.patch(NODES, NODE, { spec: { taints: [...taints, theirs] } }));
    expect((await check(TAINT_ONLY)).node.spec.taints).toEqual([...taints, theirs, OURS]);
  });

  test('the taint stays for 30, 60 and 120 minutes, and then for good, with all its state on the node', async () => {
    await check(TAINT_ONLY);
    const after = async (wait: number) => {
      now += wait;
      store = bed.caretaker({}).store;
      const { node, report } = await check(TAINT_ONLY, QUICK);
      return [isTainted(node), report.findings[0]?.verdict];
    };
    for (const minutes of [30, 60, 120]) {
      expect([await after(MINUTE), await after((minutes - 1) * MINUTE), await after(MINUTE)]).toEqual([
        [true, 'wedged'],
        [true, 'wedged'],
        [false, 'wedged'],
      ]);
    }
    expect([await after(MINUTE), await after(1000 * HOUR)]).toEqual(Array(2).fill([true, 'needs-replacement']));
  });

  test('taking the steps out undoes them at the next sweep, and the label stays', async () => {
    const before = await readNode();
    await untilTainted();
    const { node, label, annotations } = await check(healing([]), QUICK);
    expect([node.spec, node.status, label]).toEqual([before.spec, before.status, 'wedged']);
    expect([annotations['caretaker/remediation'], await evicted()]).toEqual([undefined, []]);
  });

  test('a run with no configuration leaves the steps in place, past their probation too, until the node recovers', async () => {
    await untilTainted();
    now += 5 * HOUR;
    expect(await check({})).toMatchObject({ writes: 0, report: { figures: { taintedNodes: 1 } } });
    await started();
    const { node, label } = await check({});
    expect([isTainted(node), label, conditionOf(node).status]).toEqual([false, undefined, 'False']);
  });

  test('a False condition goes at the next sweep too, though no label leads to its node', async () => {
    await check(healing());
    await started();
    await check(healing());
    await bed.clear(PODS);
    await check(healing());
    expect(conditionOf((await check(healing([]), QUICK)).node)).toBeUndefined();
  });

  test('a record that someone has spoilt stops every write, until the commands in the finding are pasted', async () => {
    await untilTainted();
    await editNode({ annotations: { 'caretaker/remediation': '{"round":' } });
    await started();
    for (const doubt of ['is unreadable', 'Nothing shows that its taint']) {
      const { writes, report } = await check(healing());
      expect([writes, report.findings[0]?.reason]).toEqual([0, expect.stringContaining(doubt)]);
      await paste(report.findings[0]!.reason, bed.plane.kubeconfig);
    }
    const { node, label } = await check(healing());
    expect([isTainted(node), label, conditionOf(node).status]).toEqual([false, undefined, 'False']);
  });

  test('no taint is put on when the pool cannot be read', async () => {
    await check(TAINT_ONLY);
    proxy.intercept(({ path, query }) =>
      path.endsWith('/nodes') && !query.resourceVersion ? { status: 500 } : undefined,
    );
    expect(await check(TAINT_ONLY)).toMatchObject({
      writes: 0,
      report: { status: 'partial', findings: [{ reason: expect.stringContaining('its pool could not be read') }] },
    });
  });

  test('taints and evictions each have their hourly budget', async () => {
    await check(healing());
    expect(outcomes(await check(healing(undefined, { maxTaintsPerHour: 0 })))).toEqual(['taint budget']);
    const settings = healing(undefined, { maxEvictionsPerHour: 1, probation: '2h' });
    await check(settings);
    expect(outcomes(await check(settings))).toEqual(['evict done', 'evict budget']);
    now += HOUR - MINUTE;
    expect(outcomes(await check(settings))).toEqual(['evict budget']);
    now += MINUTE;
    expect(outcomes(await check(settings))).toEqual(['evict done']);
  });

  test('an operator can lift those budgets for one run, but not a ban', async () => {
    await untilTainted();
    const lifted = async (maxEvictionsPerHour: number) =>
      outcomes(await check(healing(undefined, { maxEvictionsPerHour }), { overBudget: true }));
    expect(await lifted(0)).toEqual(['evict budget', 'evict budget']);
    expect(await lifted(1)).toEqual(['evict done', 'evict done']);
  });

  test('without the role for the condition, the label is still set, and the journal admits to it', async () => {
    proxy.intercept(({ path }) => (path.endsWith('/status') ? { status: 403 } : undefined));
    expect(await check(healing())).toMatchObject({
      label: 'wedged',
      report: { status: 'partial', errors: [expect.stringContaining('caretaker rbac')] },
    });
    expect(await storedRecords(store, 'journal')).toContainEqual(
      expect.objectContaining({ outcome: 'failed', uncertain: true }),
    );
  });

  test('a keep marker on a pod or its namespace holds the eviction', async ({ onTestFinished }) => {
    const keep = (value: string | null) => ({ metadata: { labels: { 'caretaker/keep': value } } });
    onTestFinished(async () => {
      await admin.patch(NAMESPACES, { name: namespace }, keep(null));
    });
    await untilTainted();
    await admin.patch(NAMESPACES, { name: namespace }, keep('true'));
    expect(outcomes(await check(healing()))).toEqual(['evict keep', 'evict keep']);
    await admin.patch(NAMESPACES, { name: namespace }, keep(null));
    await admin.patch(PODS, pods[0]!, keep('true'));
    await check(healing());
    expect(await evicted()).toEqual([pods[1]!.name]);
  });

  test('pods that a disruption budget protects are held, and leave the allowance to the others', async () => {
    await stuck({ owner: 'db', phase: 'Running' });
    await protect('db');
    pods.push(...(await stuck({ count: 1, phase: 'Running' })));
    const settings = healing(undefined, { maxEvictionsPerHour: 3 });
    await untilTainted(settings);
    const { report } = await check(settings);
    expect(report.findings.filter(({ outcome }) => outcome === 'held')).toMatchObject(
      Array(2).fill({ heldBy: 'guard', why: expect.stringContaining('The disruption budget db needs 1') }),
    );
    expect((await evicted()).toSorted()).toEqual(pods.map(({ name }) => name).toSorted());
  });

  test.each([
    [['db'], 429, 'The disruption budget db needs 1'],
    [['db', 'all'], 500, 'several disruption budgets'],
  ])('the budgets %j, made after the read, hold it with one %i and no delete', async (names, refusal, words) => {
    await bed.clear(PODS);
    await stuck({ owner: 'db', phase: 'Running' });
    await check(healing());
    await check(healing());
    let protecting: Promise<unknown> | undefined;
    proxy.intercept(async (request) => {
      if (isWrite(request)) await (protecting ??= Promise.all(names.map((name) => protect('db', name))));
    });
    const held = Array(2).fill({ outcome: 'held', heldBy: 'guard', why: expect.stringContaining(words) });
    expect((await check(healing())).report).toMatchObject({ status: 'complete', findings: [{}, ...held] });
    expect([proxy.writes().map(({ status }) => status), await evicted()]).toEqual([[refusal, refusal], []]);
    expect(await check(healing())).toMatchObject({ writes: 0, report: { findings: [{}, ...held] } });
  });

  test('a pod that gets its sandbox just before its eviction stays', async () => {
    await untilTainted();
    await admin.destroy(PODS, pods[0]!);
    const { status } = startedPod(podSpec(0, NODE.name));
    beforeWrite(() => admin.patch(PODS, pods[1]!, { status }, 'status'));
    expect([outcomes(await check(healing())), await evicted()]).toEqual([['evict changed'], []]);
  });

  test('explain judges a pod with its node', async () => {
    await untilTainted();
    const { report } = await check(healing(), { apply: false, focus: [pods[0]!] });
    expect(report.findings).toMatchObject([{ verdict: 'stuck', outcome: 'planned', evidence: { node: NODE.name } }]);
  });

  test('cut off before any one write, and with its job state lost, the next sweeps reach the same state', async () => {
    const stateOf = async () => {
      const node = await readNode();
      const { [`${P}/reason`]: _namesPods, ...annotations } = node.metadata.annotations ?? {};
      return [node.metadata.labels, annotations, node.spec, conditionOf(node)?.status, (await evicted()).length];
    };
    /** Wedges, heals and recovers. From the `nth` write on, nothing of that sweep arrives. */
    async function lifeCycle(nth: number) {
      let writes = 0;
      let isDead = false;
      proxy.intercept((request) => {
        // Events may be lost.
        if (isWrite(request) && !request.path.endsWith('/events') && ++writes === nth) isDead = true;
        return isDead ? { status: 400 } : undefined;
      });
      const sweeps = async (count: number) => {
        for (let done = 0; done < count; isDead = false) {
          await check(healing(), QUICK);
          if (isDead) store = bed.caretaker({}).store;
          else done++;
        }
        return stateOf();
      };
      const healed = await sweeps(3);
      await started();
      return { states: [healed, await sweeps(1)], writes };
    }

    const clean = await lifeCycle(Infinity);
    expect(clean.writes).toBe(8);
    for (let nth = 1; nth <= clean.writes; nth++) {
      await startAfresh();
      await plant();
      expect((await lifeCycle(nth)).states, `write ${nth}`).toEqual(clean.states);
    }
  });

  test('over random pools, no sweep passes maxNodes, takes the last node or evicts a protected pod', async () => {
    const states = fc.constantFrom('fine', 'fine', 'wedged', 'protected', 'cordoned');
    const pools = fc.array(fc.array(states, { minLength: 1, maxLength: 5 }), { minLength: 2, maxLength: 2 });
    const seen = { tainted: 0, evicted: 0, refused: 0 };

    const property = fc.asyncProperty(pools, fc.integer({ min: 1, max: 3 }), async (members, maxNodes) => {
      await startAfresh();
      await protect('protected');
      const nodes = members.flatMap((pool, p) =>
        pool.map((state, n) => ({ name: `p${p}-${n}`, pool: `p${p}`, state })),
      );
      for (const { name, pool, state } of nodes) {
        const { metadata, status } = readyNode(name);
        const labels = { ...Object(metadata.labels), 'kubernetes.azure.com/agentpool': pool };
        await admin.create(NODES, {
          metadata: { name, labels },
          spec: { unschedulable: state === 'cordoned' },
          status,
        });
        if (state === 'wedged' || state === 'protected') await stuck({ node: name, owner: state, phase: 'Running' });
      }
      for (const wait of [0, MINUTE, MINUTE, 30 * MINUTE, MINUTE]) {
        now += wait;
        const { report } = await check(healing(undefined, { maxNodes }));
        seen.refused += report.findings.filter(({ why }) => why?.includes('disruption budget')).length;
        for (const [p, pool] of members.entries()) {
          const live = await admin.reader.list(NODES, wholeObjectSchema, {
            labelSelector: `kubernetes.azure.com/agentpool=p${p}`,
          });
          const [tainted, cordoned] = [
            live.filter(isTainted).length,
            pool.filter((state) => state === 'cordoned').length,
          ];
          expect(tainted).toBeLessThanOrEqual(Math.max(0, Math.min(maxNodes, pool.length - 1) - cordoned));
          seen.tainted += tainted;
        }
      }
      const [gone, safe] = [await evicted(), await admin.names(PODS, { labelSelector: 'app=protected' })];
      expect(gone.filter((name) => safe.includes(name))).toEqual([]);
      seen.evicted += gone.length;
    });
    await fc.assert(property, { numRuns: 5, endOnFailure: true });
    expect(Math.min(...Object.values(seen))).toBeGreaterThan(0);
  });
});
