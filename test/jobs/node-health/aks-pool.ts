import { beforeEach, expect, vi } from 'vitest';
import { Aks } from '../../../lib/azure/aks.ts';
import { Arm } from '../../../lib/azure/arm.ts';
import { DAY, MINUTE } from '../../../lib/base/time.ts';
import { Connections } from '../../../lib/fleet/connections.ts';
import { resolveEndpoint } from '../../../lib/fleet/endpoints.ts';
import { DISRUPTION_BUDGETS } from '../../../lib/jobs/node-health/disruption-budgets.ts';
import { EVENTS, NODES, PODS } from '../../../lib/kube/resources.ts';
import { readyNode, sandboxEvent, startedPod, stuckPod } from '../../../lib/sandbox/fixtures/nodes.ts';
import { afterFile } from '../../support/after-file.ts';
import { startAzure } from '../../support/azure.ts';
import type { AgentPool } from '../../support/azure-stand-in.ts';
import { startBed, sweep } from '../../support/bed.ts';
import { DyingStore } from '../../support/dying-store.ts';
import { scratchFolder } from '../../support/scratch.ts';

const namespace = 'default';
export const BAD = { name: 'bad' };
export const GOOD = ['good-1', 'good-2', 'good-3'];

/** A real API server, and Azure's SDK against a stand-in for Resource Manager. The test plays the kubelets. Await it at the top level. */
export async function startAksPool() {
  const bed = await startBed();
  const { admin, proxy } = bed;
  const azure = await startAzure(bed);
  // The identity library reads its endpoint from the process's own environment.
  for (const [name, value] of Object.entries(azure.appSettings)) vi.stubEnv(name, value);
  const aks = new Aks(new Arm(azure.appSettings, azure.appSettings.AzureWebJobsStorage__clientId), {});
  const connections = new Connections((source) => resolveEndpoint(source, { env: {}, hosted: true, aks }));
  afterFile(() => connections.close());

  /** Set anew before each test. */
  const scene = {} as { now: number; store: DyingStore; pool: AgentPool };
  let serial = 0;

  const podOn = (node: string, age: number, owner = 'web') => ({
    namespace,
    name: `pod-${++serial}`,
    node,
    since: scene.now - age,
    owner,
  });

  async function addNode(name: string) {
    const node = readyNode(name);
    const labels = { ...Object(node.metadata.labels), 'kubernetes.azure.com/agentpool': 'user' };
    await admin.create(NODES, { ...node, metadata: { name, labels } });
    scene.pool.machines.push(name);
  }

  async function wedge(node: string) {
    for (const spec of [podOn(node, 15 * MINUTE), podOn(node, 15 * MINUTE)]) {
      await admin.create(EVENTS, sandboxEvent(await admin.create(PODS, stuckPod(spec)), scene.now - MINUTE));
    }
  }

  /** Sweeps a minute later. Gives what was done or held, and the finding on `node`. */
  async function step({ node = BAD.name, apply = true, ...more }: Record<string, unknown> = {}) {
    scene.now += MINUTE;
    // The server's cache, which nominates, runs a moment behind.
    for (const resource of [NODES, PODS]) {
      const current = await admin.reader.listMetadata(resource);
      await expect.poll(() => admin.reader.listMetadata(resource, { cached: true })).toEqual(current);
    }
    const remediate = { steps: ['taint', 'evict', 'replace'], after: 0, rounds: 0, ...more };
    const caretaker = bed.caretaker(
      { 'node-health': { mode: 'enforce', remediate } },
      { clock: () => scene.now, store: scene.store, connections },
    );
    const source = { aks: azure.clusters[0]!.id, allowAdminCredential: false };
    const report = await sweep(caretaker, 'node-health', {
      cluster: { ...caretaker.clusters[0]!, source },
      apply: Boolean(apply),
    });
    const actions = report.findings.flatMap(({ action, outcome, heldBy }) =>
      action ? `${action} ${heldBy ?? outcome}` : [],
    );
    return { ...report.findings.find(({ object }) => object.name === node), actions, report };
  }

  async function steps(count: number, more?: Record<string, unknown>) {
    const actions: string[] = [];
    for (let done = 0; done < count; done++) actions.push(...(await step(more)).actions);
    return actions;
  }

  /** Leaves the node `bad` tainted for good, with two stuck pods and one that has run for a day. */
  async function startAfresh() {
    scene.now = Date.parse('2030-01-31T09:00:00Z');
    scene.store = new DyingStore(scratchFolder());
    scene.pool = { machines: [], minCount: 1 };
    azure.reset();
    azure.addCluster('prod', { pools: { user: scene.pool } });
    await bed.clear(PODS, EVENTS, NODES, DISRUPTION_BUDGETS);
    await Promise.all([BAD.name, ...GOOD].map(addNode));
    await Promise.all([wedge(BAD.name), admin.create(PODS, startedPod(podOn(BAD.name, DAY, 'db')))]);
    expect(await steps(2)).toEqual(['label done', 'taint done']);
  }
  beforeEach(startAfresh);

  async function finishDeleting() {
    for (const name of scene.pool.deleting ?? []) await admin.delete(NODES, { name });
    scene.pool.machines = scene.pool.machines.filter((name) => !scene.pool.deleting?.includes(name));
    scene.pool.deleting = undefined;
  }

  const deleteCalls = () => azure.asked.arm.filter((path) => path.endsWith('/deleteMachines')).length;

  return { proxy, admin, azure, scene, podOn, addNode, wedge, step, steps, startAfresh, finishDeleting, deleteCalls };
}
