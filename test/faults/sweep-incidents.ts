import { HOUR, MINUTE } from '../../lib/base/time.ts';
import { COMPOSITIONS, SYMPHONIES } from '../../lib/jobs/inventory-gc/eno.ts';
import { STACKS, UPDATES } from '../../lib/jobs/pulumi-updates/pulumi.ts';
import {
  CONFIG_MAPS,
  EVENTS,
  NAMESPACES,
  NODES,
  PODS,
  SECRETS,
  SERVICE_ACCOUNTS,
  STATEFUL_SETS,
} from '../../lib/kube/resources.ts';
import { composition, ENO_CRDS, inventorySecret, symphony } from '../../lib/sandbox/fixtures/eno.ts';
import { plantStuckNamespace } from '../../lib/sandbox/fixtures/gardener.ts';
import { readyNode, sandboxEvent, startedPod, stuckPod } from '../../lib/sandbox/fixtures/nodes.ts';
import { PULUMI_CRDS } from '../../lib/sandbox/fixtures/pulumi.ts';
import { startBed, sweep } from '../support/bed.ts';
import { startPulumi } from '../support/pulumi.ts';
import { EXPIRED, sample } from '../support/workloads.ts';
import { healingIncident } from './healing-incident.ts';
import { type Incident, present, removeNamespace, replace } from './incident.ts';

const namespace = 'default';
const LABEL = 'node-healer.aro-hcp.azure.com/status';

/** These jobs make the most requests, so their faults have a file of their own, which runs beside the others. */
export const COLLECTORS = ['expiry', 'unused'];

/** A control plane, and an incident on it for each job that sweeps. Await it at the top level. */
export async function startSweepIncidents() {
  const bed = await startBed({ crds: [...ENO_CRDS, ...PULUMI_CRDS], fewKinds: true });
  const pulumi = await startPulumi(bed);
  const { admin } = bed;
  const inventory = (name: string, synthesizer: string, uuid: string, synthesizedAt: number) =>
    replace(admin, SECRETS, inventorySecret({ namespace, name, synthesizer, uuid, synthesizedAt }));

  const incidents: Incident[] = [
    {
      name: 'inventory-gc',
      job: 'inventory-gc',
      settings: { upstreams: [{ namespace }], maxDeletesPerHour: 2 },
      async prepare() {
        await admin.create(SYMPHONIES, symphony(namespace, 'main', ['awaited']));
        await admin.create(COMPOSITIONS, composition(namespace, 'owner', 'live', 'u2'));
        await Promise.all([inventory('current', 'live', 'u2', 2e12), inventory('awaited', 'awaited', 'u1', 1e12)]);
      },
      plant: () =>
        Promise.all([
          inventory('old', 'live', 'u1', 1e12),
          inventory('orphan', 'gone', 'u1', 1e12),
          inventory('over', 'gone', 'u2', 1e12),
        ]),
      read: () => present(admin, SECRETS, 'kube-system'),
      changes: ['old', 'orphan', 'over'],
      waits: [HOUR],
    },
    {
      name: 'node-health',
      job: 'node-health',
      settings: {},
      async prepare() {
        for (const node of ['wedged', 'flapping']) {
          await admin.create(NODES, readyNode(node));
          for (const name of [`${node}-a`, `${node}-b`]) {
            const pod = await admin.create(
              PODS,
              stuckPod({ namespace: 'kube-public', name, node, since: Date.now() - HOUR }),
            );
            await admin.create(EVENTS, sandboxEvent(pod, Date.now() + 5 * MINUTE));
          }
        }
        await admin.create(
          PODS,
          startedPod({ namespace: 'kube-public', name: 'started', node: 'flapping', since: Date.now() + 5 * MINUTE }),
        );
      },
      plant: () => admin.patch(NODES, { name: 'wedged' }, { metadata: { labels: { [LABEL]: null } } }),
      read: () => present(admin, NODES, undefined, LABEL),
      changes: ['wedged'],
    },
    healingIncident(admin),
    {
      name: 'expiry',
      job: 'expiry',
      settings: { kinds: ['namespaces', 'configmaps'] },
      async prepare() {
        await admin.createNamespace('has-data', { annotations: EXPIRED });
        await admin.create(...sample('PersistentVolumeClaim', { namespace: 'has-data', name: 'data' }));
        await admin.createNamespace('kept', { labels: { 'caretaker/keep': 'true' } });
        await admin.create(...sample('ConfigMap', { namespace: 'kept', name: 'in-kept', annotations: EXPIRED }));
      },
      async plant() {
        await removeNamespace(admin, 'preview');
        await admin.createNamespace('preview', { annotations: EXPIRED });
        await replace(admin, ...sample('ConfigMap', { namespace, name: 'due', annotations: EXPIRED }));
      },
      read: async () => ({ ...(await present(admin, NAMESPACES)), ...(await present(admin, CONFIG_MAPS)) }),
      changes: ['due', 'preview'],
    },
    {
      name: 'pulumi-updates',
      job: 'pulumi-updates',
      settings: {},
      prepare: () => pulumi.running('busy'),
      async plant(caretaker) {
        await admin.destroy(UPDATES, { namespace, name: 'lost-1' });
        await admin.destroy(STACKS, { namespace, name: 'lost' });
        await admin.destroy(STATEFUL_SETS, { namespace, name: 'lost-workspace' });
        await pulumi.stranded('lost');
        // A repair needs two looks, two minutes apart.
        await sweep({ ...caretaker, clock: () => Date.now() - 3 * MINUTE }, 'pulumi-updates');
      },
      async read() {
        const stateOf = async (name: string) => [name, await pulumi.stateOf({ update: { namespace, name } })];
        return {
          ...(await present(admin, PODS, namespace)),
          ...Object.fromEntries(await Promise.all(['lost-1', 'busy-1'].map(stateOf))),
        };
      },
      changes: ['lost-1'],
      // A look that fails starts the two minutes again.
      waits: [3 * MINUTE],
    },
    {
      name: 'stuck-namespaces',
      job: 'stuck-namespaces',
      settings: { after: 0 },
      prepare: () => plantStuckNamespace(admin, 'stuck'),
      plant: async () => undefined,
      read: () => present(admin, CONFIG_MAPS, 'stuck'),
      changes: [],
    },
    {
      name: 'unused',
      job: 'unused',
      settings: { delete: ['serviceaccounts'], unusedFor: '1m' },
      async prepare() {
        await admin.create(SERVICE_ACCOUNTS, { metadata: { namespace, name: 'in-use' } });
        const spec = { serviceAccountName: 'in-use', containers: [{ name: 'main', image: 'main' }] };
        await admin.create(PODS, { metadata: { namespace, name: 'user' }, spec });
      },
      async plant(caretaker) {
        await replace(admin, SERVICE_ACCOUNTS, { metadata: { namespace, name: 'forgotten' } });
        await sweep({ ...caretaker, clock: () => Date.now() - 3 * MINUTE }, 'unused');
      },
      read: () => present(admin, SERVICE_ACCOUNTS, namespace),
      changes: ['forgotten'],
      listsEveryKind: true,
    },
  ];
  return { bed, incidents };
}
