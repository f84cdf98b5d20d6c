import { expect } from 'vitest';
import type { StepResult } from '../../../lib/run/step.ts';
import * as gardener from '../../../lib/jobs/teardown/gardener.ts';
import { NAMESPACES, type Resource, SECRETS } from '../../../lib/kube/resources.ts';
import {
  extensionObject,
  managedResource,
  type PlantedShoot,
  plantOrphan,
  plantWorkload,
} from '../../../lib/sandbox/fixtures/gardener.ts';
import { type RunOptions, scenario } from './scenario.ts';
import { newName } from './shoots.ts';
import type { Admin } from '../../../lib/sandbox/admin.ts';

type Scenario = Awaited<ReturnType<typeof scenario>>;

const { BACKUP_ENTRIES, CLUSTERS, ETCDS, MANAGED_RESOURCES } = gardener;

export const FINISHED = { ending: 'succeeded', verdict: 'finished' };
export const ended = (verdict: string, words: string) => ({
  ending: 'failed',
  verdict,
  summary: expect.stringContaining(words),
});
export const isRunning = ({ step }: StepResult, id: string) =>
  (step.status.tasks as { id: string; state: string }[]).some((task) => task.id === id && task.state === 'running');

/** Plants what a migration leaves on a seed, and checks what a teardown leaves of that. */
export function seedOf(admin: Admin) {
  /** A left-over control plane with one object of each of these kinds and no more, since each delete costs many lists. */
  async function plantBare(kinds: Resource[], { manager = false } = {}) {
    const shoot = await plantOrphan(admin, newName(), { empty: true, workerless: true });
    const { namespace } = shoot;
    for (const kind of kinds) {
      const key = kind === BACKUP_ENTRIES ? shoot.backupEntry : { namespace, name: 'main' };
      if (kind === MANAGED_RESOURCES) await admin.create(kind, managedResource(namespace, 'shoot-core'));
      else await admin.create(kind, kind === ETCDS ? { metadata: key } : extensionObject(kind, key));
    }
    if (manager) await plantWorkload(admin, { namespace, name: 'gardener-resource-manager' }, 1);
    return shoot;
  }

  /** What the seed still has of the shoot. */
  async function remainsOf({ namespace: name, backupEntry, backupSecret }: PlantedShoot) {
    const objects = {
      namespace: await admin.get(NAMESPACES, { name }),
      cluster: await admin.get(CLUSTERS, { name }),
      backupEntry: await admin.get(BACKUP_ENTRIES, backupEntry),
      backupSecret: await admin.get(SECRETS, backupSecret),
    };
    return Object.entries(objects).flatMap(([what, object]) => (object ? what : []));
  }

  /** Runs it to the end, and checks the order of its deletes. */
  async function expectNothingLeft(shoot: PlantedShoot, { run, writes }: Scenario, options?: RunOptions) {
    const ending = await run(options);
    expect(ending).toMatchObject({ ...FINISHED, summary: expect.stringContaining('nothing more to do') });
    expect(await remainsOf(shoot)).toEqual([]);
    const deleted = writes().flatMap((write) => /^DELETE (\w+)/.exec(write)?.[1] ?? []);
    const inOrder = [
      'extensions',
      'dnsrecords',
      'backupentries',
      'managedresources',
      'etcds',
      'namespaces',
      'clusters',
    ];
    expect([...new Set(deleted)].filter((kind) => inOrder.includes(kind))).toEqual(inOrder);
    expect(writes().at(-1)).toBe(`DELETE clusters/${shoot.namespace}`);
    return { ending, deleted };
  }

  return { plantBare, remainsOf, expectNothingLeft };
}
