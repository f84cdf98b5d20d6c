import { describe, expect, test } from 'vitest';
import { findJob, WORKFLOW_JOBS } from '../../../lib/jobs/index.ts';
import type { StepResult } from '../../../lib/run/step.ts';
import { attempt } from '../../../lib/base/errors.ts';
import { HOUR, MINUTE } from '../../../lib/base/time.ts';
import * as gardener from '../../../lib/jobs/teardown/gardener.ts';
import { teardownPermissions } from '../../../lib/jobs/teardown/permissions.ts';
import { teardownSettingsSchema } from '../../../lib/jobs/teardown/settings.ts';
import { teardownThrough } from '../../../lib/jobs/teardown/step.ts';
import { GRAPHS, type Task } from '../../../lib/jobs/teardown/tasks.ts';
import { CONFIG_MAPS, NAMESPACES, SECRETS } from '../../../lib/kube/resources.ts';
import {
  extensionObject,
  GARDENER_CRDS,
  lastOperation,
  managedResource,
  MANAGER_FINALIZER,
  OLD_SEED,
  placeInGarden,
  type PlantedShoot,
  plantOrphan,
  plantRelease,
  plantWorkload,
  patchCopy,
  plantControlPlane,
} from '../../../lib/sandbox/fixtures/gardener.ts';
import { CONTROL_PLANE_RESOURCE, type ExtensionScript } from '../../support/gardener-stand-ins.ts';
import { resumeScopes } from '../../../lib/operations/pause.ts';
import { addPause } from '../../../lib/store/pauses.ts';
import { HAS_CONTROLLERS, startBed } from '../../support/bed.ts';
import { cli } from '../../support/cli.ts';
import { paste } from '../../support/kubectl.ts';
import { isDiscovery } from '../../support/proxy.ts';
import { storedText } from '../../support/records.ts';
import { scenario, untilBlocked } from './scenario.ts';
import { ended, FINISHED, isRunning, seedOf } from './seed.ts';
import { newName, producer, SETTINGS } from './shoots.ts';

const bed = await startBed({ crds: GARDENER_CRDS, controllers: true, fewKinds: true });
const { admin } = bed;
const { plantBare, remainsOf, expectNothingLeft } = seedOf(admin);
const {
  BACKUP_ENTRIES,
  CONTROL_PLANES,
  ETCDS,
  EXTENSION_KINDS,
  EXTENSIONS,
  INFRASTRUCTURES,
  MANAGED_RESOURCES,
  NETWORKS,
  WORKERS,
} = gardener;

const OVERDUE = { ahead: 21 * MINUTE };
const KEEP = { 'caretaker/keep': 'true' };
const taskIn = (state: string, id: string) => expect.objectContaining({ id, state });
describe.runIf(HAS_CONTROLLERS).concurrent('a teardown', { timeout: 600_000 }, () => {
  describe('by Release', () => {
    test('frees the namespace, leaves the Cluster, and says to retry a Failed migration', async (context) => {
      const name = newName();
      const named = managedResource(name, 'named', { class: 'resources' });
      const shoot = await plantRelease(admin, name, () => admin.create(MANAGED_RESOURCES, named));
      await admin.delete(MANAGED_RESOURCES, named.metadata);
      await admin.patch(gardener.SHOOTS, shoot.shoot, { status: { lastOperation: { state: 'Failed' } } }, 'status');
      const { run, writes } = await scenario(bed, context, shoot, OVERDUE);
      const ending = await run();
      expect(ending).toMatchObject({ ...FINISHED, summary: expect.stringContaining('The migration has Failed') });
      expect(await remainsOf(shoot)).toEqual(['cluster']);
      expect(writes().toSorted()).toEqual(['PATCH managedresources/extension-late', 'PATCH managedresources/named']);
      await paste(ending.summary, bed.plane.kubeconfig);
      expect((await admin.get(gardener.SHOOTS, shoot.shoot))?.metadata.annotations).toEqual({
        'gardener.cloud/operation': 'retry',
      });
    });

    test('leaves a finalizer that it does not know, and names it', async (context) => {
      const name = newName();
      const late = { namespace: name, name: 'extension-late' };
      const finalizers = ['example.com/audit', MANAGER_FINALIZER];
      const shoot = await plantRelease(admin, name, () =>
        admin.patch(MANAGED_RESOURCES, late, { metadata: { finalizers } }),
      );
      const { run } = await scenario(bed, context, shoot, OVERDUE);
      expect(await run({ hangs: true })).toMatchObject(ended('blocked', 'extension-late is held by example.com/audit'));
      expect(await admin.get(MANAGED_RESOURCES, late)).toMatchObject({
        metadata: { finalizers: ['example.com/audit'] },
        spec: { keepObjects: true },
      });
    });

    test('leaves a ManagedResource of the class seed', async (context) => {
      const name = newName();
      const classed = managedResource(name, 'classed', { class: 'seed' }, [`${MANAGER_FINALIZER}-seed`]);
      const shoot = await plantRelease(admin, name, () => admin.create(MANAGED_RESOURCES, classed));
      const { run } = await scenario(bed, context, shoot, OVERDUE);
      expect(await run({ hangs: true })).toMatchObject(
        ended('blocked', `ManagedResource classed is held by ${MANAGER_FINALIZER}-seed`),
      );
      expect(await admin.names(MANAGED_RESOURCES, { namespace: name })).toEqual(['classed']);
    });

    test('runs from the command line', async () => {
      const shoot = await plantRelease(admin, newName());
      const args = ['teardown', shoot.namespace, '-o', 'json', '--config'];
      const config = bed.configFile({ teardown: { ...SETTINGS, releaseAfter: 0 } });
      const { hash } = (await cli([...args, config])).json();
      const applied = await cli([...args, config, '--apply', '--plan', hash]);
      expect(applied).toMatchObject({ status: 0, stderr: expect.stringMatching(/Store: [^]*extension-late: done/) });
      expect(applied.json().actions).toContainEqual(expect.objectContaining({ action: 'release', outcome: 'done' }));
      expect(await remainsOf(shoot)).toEqual(['cluster']);
    });
  });

  describe('by Orphan', () => {
    test("leaves nothing of a shoot that is awake, with just the permissions that it asks for, and keeps no Secret's value", async (context) => {
      const shoot = await plantOrphan(admin, newName());
      const annotations = { 'kubectl.kubernetes.io/last-applied-configuration': 'canary' };
      await admin.patch(SECRETS, shoot.backupSecret, { metadata: { annotations }, stringData: { key: 'canary' } });
      // The Worker's controller brings the machine controller back, and the BackupEntry's makes a ManagedResource.
      const late = producer(admin, shoot, 'BackupEntry', Infinity);
      const script: ExtensionScript = async (kind, isAsked) => {
        const key = { namespace: shoot.namespace, name: 'machine-controller-manager' };
        if (kind === 'Worker' && isAsked) await plantWorkload(admin, key, 1);
        return late(kind, isAsked);
      };
      const playing = await scenario(bed, context, shoot, { script });
      const { caretaker, proxy, writes } = playing;
      const { ending } = await expectNothingLeft(shoot, playing);

      const [again, machine] = ['DELETE deployments/machine-controller-manager', 'PATCH machines/pool-a'];
      expect(writes().filter((write) => write === again || write === machine)).toEqual([again, again, machine]);
      expect(writes()).toEqual(expect.arrayContaining(['DELETE machines/pool-a', 'DELETE managedresources/late']));

      const used = proxy.requests
        .filter((request) => !isDiscovery(request) && !request.path.endsWith('reviews'))
        .map(({ method, path }) => {
          const [, group = '', resource, name] =
            /^\/api(?:s\/([^/]+))?\/\w+(?:\/namespaces\/[^/]+)?\/(\w+)(\/.+)?$/.exec(path)!;
          return `${method === 'GET' && !name ? 'list' : method.toLowerCase()} ${resource}.${group}`;
        });
      const own = await teardownPermissions(teardownSettingsSchema.parse(SETTINGS), () => admin.reader.discover());
      const asked = own.map(({ verb, resource, group }) => `${verb} ${resource}.${group}`);
      // Any job that deletes may also list everything, to find what a delete takes with it, and leave an Event.
      expect(new Set(used.filter((use) => asked.includes(use) || !/^(list |post events)/.test(use)))).toEqual(
        new Set(asked),
      );

      const stored = await storedText(caretaker.store, 'journal', 'backups');
      expect(stored).toContain(shoot.backupSecret.name);
      expect(stored + JSON.stringify(ending)).not.toMatch(new RegExp(`canary|${btoa('canary')}`));
    });

    test('names a resource manager that crash-loops, and finishes once that is scaled to 0', async (context) => {
      const shoot = await plantBare([CONTROL_PLANES], { manager: true });
      const { namespace } = shoot;
      await admin.create(MANAGED_RESOURCES, managedResource(namespace, CONTROL_PLANE_RESOURCE));
      const { run, standIns } = await scenario(bed, context, shoot);
      standIns.restartResourceManager();
      const blocked = await run();
      expect(blocked).toMatchObject(ended('blocked', `ManagedResource ${CONTROL_PLANE_RESOURCE} is held by`));
      expect(blocked.summary).toContain('gardener-resource-manager is not ready, and may be crash-looping');

      await paste(blocked.summary, bed.plane.kubeconfig);
      expect(await run()).toMatchObject(FINISHED);
      expect(await remainsOf(shoot)).toEqual([]);
    });

    test("migrates a Failed shoot's BackupEntry", async (context) => {
      const shoot = await plantBare([BACKUP_ENTRIES]);
      await patchCopy(admin, shoot, { status: { lastOperation: { state: 'Failed' } } });
      expect(await (await scenario(bed, context, shoot)).run()).toMatchObject(FINISHED);
      expect(await remainsOf(shoot)).toEqual([]);
    });

    test('in a Terminating namespace, blocks as its plan warned if the ControlPlane must create a ManagedResource', async (context) => {
      const shoot = await plantBare([CONTROL_PLANES]);
      await admin.delete(NAMESPACES, { name: shoot.namespace });
      // Otherwise the namespace controller's delete can make the request to migrate conflict, and the stand-in then
      // takes its turn on a deleted ControlPlane that nobody has asked to migrate.
      await untilBlocked(admin, shoot.namespace);
      const script: ExtensionScript = async () => {
        const made = await attempt(admin.create(MANAGED_RESOURCES, managedResource(shoot.namespace, 'needed')));
        return made.ok ? 'migrate' : { error: made.error.message };
      };
      const { run, plan } = await scenario(bed, context, shoot, { script });
      const [warning] = (await plan()).warnings;
      const ending = await run({ hangs: true });
      expect(ending).toMatchObject(ended('blocked', warning!));
      expect(ending.summary).toMatch(/ControlPlane main reports .*forbidden/);
    });
  });

  describe('with a late ManagedResource', () => {
    test('the namespace hangs if the sweep comes before the extensions', async (context) => {
      const task = (id: string) => GRAPHS.orphan.find((candidate) => candidate.id === id)!;
      const inTurn = [task('managed-resources'), ...GRAPHS.orphan.filter(({ id }) => id !== 'managed-resources')];
      const withoutRelease =
        ({ action }: Task): Task['action'] =>
        (...args) => {
          const progress = action(...args);
          return { ...progress, writes: progress.writes.filter((write) => write.action?.name !== 'release') };
        };
      const orphan = inTurn.map((each, index) => ({
        ...each,
        after: index > 0 ? [inTurn[index - 1]!.id] : [],
        action: each.id === 'namespace' ? withoutRelease(each) : each.action,
      }));
      const job = { ...findJob(WORKFLOW_JOBS, 'teardown'), workflow: teardownThrough({ ...GRAPHS, orphan }) };

      const shoot = await plantBare([EXTENSIONS], { manager: true });
      const { run } = await scenario(bed, context, shoot, { script: producer(admin, shoot, 'Extension', Infinity) });
      expect(await run({ job, hangs: true })).toMatchObject(ended('blocked', MANAGER_FINALIZER));
      expect(await admin.get(NAMESPACES, { name: shoot.namespace })).toMatchObject({
        status: { phase: 'Terminating' },
      });
      expect(await admin.names(MANAGED_RESOURCES, { namespace: shoot.namespace })).toEqual(['late']);
    });

    test('one made as the namespace is deleted is released', async (context) => {
      const shoot = await plantBare([]);
      const { run, hooks } = await scenario(bed, context, shoot);
      hooks.intercept = async ({ method, path }) => {
        if (method !== 'DELETE' || !path.endsWith(`/namespaces/${shoot.namespace}`)) return;
        await admin.create(MANAGED_RESOURCES, managedResource(shoot.namespace, 'late'));
      };
      expect(await run()).toMatchObject(FINISHED);
      expect(await remainsOf(shoot)).toEqual([]);
    });

    test('a producer that never stops is named after five rounds', async (context) => {
      const shoot = await plantBare([MANAGED_RESOURCES, ETCDS]);
      const { run, writes } = await scenario(bed, context, shoot);
      const afterStep = async (result: StepResult) => {
        const isEmpty = (await admin.names(MANAGED_RESOURCES, { namespace: shoot.namespace })).length === 0;
        if (isEmpty && isRunning(result, 'managed-resources'))
          await admin.create(MANAGED_RESOURCES, managedResource(shoot.namespace, 'again'));
      };
      expect(await run({ afterStep })).toMatchObject(ended('blocked', 'stop its producer (sandbox)'));
      expect(writes().filter((write) => write.startsWith('DELETE managedresources'))).toHaveLength(5);
      expect(writes()).not.toContain('DELETE etcds/main');
    });
  });

  describe('when an extension does not let go', () => {
    test.for([
      ['reports an error', { error: 'quota exceeded' }, 'Network main reports "quota exceeded"'],
      ['never answers', 'stay-silent', 'Network main has not been migrated'],
    ] as const)('one that %s blocks only what follows it, until a new start', async ([, answer, words], context) => {
      const shoot = await plantBare([NETWORKS, WORKERS, EXTENSIONS]);
      let isBroken = true;
      const script: ExtensionScript = (kind) => (isBroken && kind === 'Network' ? answer : 'migrate');
      const { run, writes } = await scenario(bed, context, shoot, { script });
      expect(await run()).toMatchObject({
        ...ended('blocked', words),
        tasks: expect.arrayContaining([
          taskIn('failed', 'networks'),
          taskIn('done', 'workers'),
          taskIn('pending', 'extensions'),
        ]),
      });
      expect(writes()).not.toContain('DELETE networks/main');
      expect(writes()).not.toContain('PATCH extensions/main');

      isBroken = false;
      expect(await run()).toMatchObject(FINISHED);
      expect(await remainsOf(shoot)).toEqual([]);
    });

    test('one that has migrated but keeps its finalizer is asked again', async (context) => {
      const shoot = await plantBare([EXTENSIONS]);
      let asked = 0;
      const script: ExtensionScript = (kind, isAsked) =>
        kind === 'Extension' && isAsked && ++asked === 1 ? 'keep-finalizer' : 'migrate';
      const { run } = await scenario(bed, context, shoot, { script });
      expect(await run()).toMatchObject(FINISHED);
      expect(asked).toBe(2);
    });

    test('one that appears after its task keeps the namespace from being deleted', async (context) => {
      const shoot = await plantBare([ETCDS]);
      const { run, namespace } = await scenario(bed, context, shoot);
      const key = { namespace: shoot.namespace, name: 'new' };
      const afterStep = async (result: StepResult) => {
        if (isRunning(result, 'etcds') && !(await admin.get(INFRASTRUCTURES, key)))
          await admin.create(INFRASTRUCTURES, extensionObject(INFRASTRUCTURES, key));
      };
      expect(await run({ afterStep })).toMatchObject(ended('blocked', 'Infrastructure new has appeared'));
      expect((await namespace())?.metadata.deletionTimestamp).toBeUndefined();
    });

    test('one that is marked to keep is not deleted, and the ending says why', async (context) => {
      const shoot = await plantBare([WORKERS]);
      const key = { namespace: shoot.namespace, name: 'main' };
      const { run } = await scenario(bed, context, shoot);
      const afterStep = async () => {
        await admin.patch(WORKERS, key, { metadata: { labels: KEEP } });
      };
      expect(await run({ afterStep })).toMatchObject(ended('blocked', 'marked caretaker/keep'));
      expect(await admin.get(WORKERS, key)).toBeDefined();
    });
  });

  describe('in mid-run', () => {
    async function replaceNamespace({ namespace: name }: PlantedShoot) {
      const { labels, annotations } = (await admin.reader.getMetadata(NAMESPACES, { name }))!.metadata;
      for (const kind of [...EXTENSION_KINDS, MANAGED_RESOURCES, gardener.ETCDS]) {
        for (const { metadata } of await admin.reader.listMetadata(kind, { namespace: name }))
          await admin.destroy(kind, metadata);
      }
      await admin.delete(NAMESPACES, { name });
      await expect.poll(() => admin.get(NAMESPACES, { name }), { timeout: 300_000, interval: 500 }).toBeUndefined();
      await admin.createNamespace(name, { labels, annotations });
    }

    test.for<[string, (shoot: PlantedShoot) => Promise<void>, string]>([
      ['the Shoot returns to this seed', (shoot) => placeInGarden(admin, shoot, OLD_SEED, 'Restore'), 'on this seed'],
      ['the namespace is replaced', replaceNamespace, 'another UID'],
    ])('it aborts before the next write when %s', async ([, change, words], context) => {
      const shoot = await plantBare([EXTENSIONS]);
      const { run, writes } = await scenario(bed, context, shoot);
      let before: string[] = [];
      const afterStep = async (result: StepResult) => {
        if (!isRunning(result, 'extensions')) return;
        await change(shoot);
        before = writes();
      };
      expect(await run({ afterStep })).toMatchObject(ended('aborted', words));
      expect(writes()).toEqual(before);
    });

    test.for([
      ['succeeds', FINISHED],
      ['never ends', ended('aborted', 'Reconcile, Processing')],
    ] as const)(
      'it writes nothing during a routine reconcile on the new seed that %s',
      async ([fate, ending], context) => {
        const shoot = await plantBare([EXTENSIONS]);
        const { run, time, writes } = await scenario(bed, context, shoot);
        const reconcile = (state: string) =>
          admin.patch(
            gardener.SHOOTS,
            shoot.shoot,
            { status: { lastOperation: lastOperation('Reconcile', state) } },
            'status',
          );
        const written: number[] = [];
        const afterStep = async ({ step }: StepResult) => {
          if (written.length === 0) await reconcile('Processing');
          else if (step.status.verdict !== 'paused') return;
          else if (fate === 'succeeds') await reconcile('Succeeded');
          else if ('wakeAt' in step) step.wakeAt = time.now + HOUR;
          written.push(writes().length);
        };
        expect(await run({ afterStep })).toMatchObject(ending);
        expect(written).toEqual([written[0], written[0]]);
      },
    );

    test("a pause stops the writes and the tasks' clocks", async (context) => {
      const { run, caretaker, time, writes } = await scenario(bed, context, await plantBare([EXTENSIONS]));
      const written: number[] = [];
      const afterStep = async (result: StepResult) => {
        if (written.length === 0 && isRunning(result, 'extensions')) {
          await addPause(caretaker.store, { reason: 'freeze', by: 'test', since: new Date().toISOString() }, time.now);
          written.push(writes().length);
        } else if (result.step.status.verdict === 'paused') {
          time.now += HOUR;
          await resumeScopes(caretaker.store, undefined, {}, time.now);
          written.push(writes().length);
        }
      };
      expect(await run({ afterStep })).toMatchObject(FINISHED);
      expect(written).toEqual([written[0], written[0]]);
    });

    test('an object that is marked to keep holds the delete of its namespace', async (context) => {
      const shoot = await plantBare([]);
      const { run, writes, proxy } = await scenario(bed, context, shoot);
      const key = { namespace: shoot.namespace, name: 'precious' };
      let listsBefore: number | undefined;
      const afterStep = async (result: StepResult) => {
        if (listsBefore !== undefined || !isRunning(result, 'managed-resources')) return;
        listsBefore = proxy.requests.filter(({ path }) => path.endsWith('/configmaps')).length;
        await admin.create(CONFIG_MAPS, { metadata: { ...key, annotations: KEEP } });
      };
      expect(await run({ afterStep })).toMatchObject(ended('blocked', 'precious, which is marked caretaker/keep'));
      expect(writes()).not.toContain(`DELETE namespaces/${shoot.namespace}`);
      // The plan's. A step that deletes nothing does not list the contents.
      expect(listsBefore).toBe(1);
    });

    test('a write on reads that are over 30 s old is held, and made by the next step', async (context) => {
      const { run, hooks, time } = await scenario(bed, context, await plantRelease(admin, newName()), OVERDUE);
      const outcomes: unknown[] = [];
      const deliver = async (step: () => Promise<StepResult>) => {
        hooks.intercept = ({ path }) => {
          if (outcomes.length === 0 && path.includes('/shoots/')) time.now += 31_000;
        };
        const result = await step();
        outcomes.push(...result.actions.map(({ outcome }) => outcome));
        return result;
      };
      expect([await run({ deliver }), outcomes]).toMatchObject([FINISHED, ['held', 'done']]);
    });

    test("a bad edit of the configuration stops the writes and the tasks' clocks, and any new start", async (context) => {
      const shoot = await plantBare([EXTENSIONS]);
      const { run, caretaker, time, writes, approve } = await scenario(bed, context, shoot);
      const written: number[] = [];
      let secondStart = '';
      const afterStep = async (result: StepResult) => {
        if (written.length === 0 && isRunning(result, 'extensions')) {
          caretaker.deletesHeld = 'A bad edit.';
          written.push(writes().length);
        } else if (caretaker.deletesHeld) {
          secondStart = await approve().then(() => 'approved', String);
          time.now += HOUR;
          caretaker.deletesHeld = undefined;
          written.push(writes().length);
        }
      };
      expect(await run({ afterStep })).toMatchObject(FINISHED);
      expect(written).toEqual([written[0], written[0]]);
      expect(secondStart).toContain('A bad edit.');
    });
  });

  describe('is refused, with no write,', () => {
    test('when the job is off', async (context) => {
      const { plan, proxy } = await scenario(bed, context, await plantBare([]), { settings: { mode: 'off' } });
      expect(await plan()).toMatchObject({
        refusal: expect.stringContaining('teardown is off'),
        checklist: { shared: [{ id: 'mode' }] },
      });
      expect(proxy.requests).toEqual([]);
    });
  });
});

describe('the command', () => {
  const config = bed.configFile({ teardown: SETTINGS });
  const teardown = (...args: string[]) => cli(['teardown', ...args, '--config', config]);

  test('prints one plan as a list, as JSON and as Mermaid, and writes nothing', async () => {
    const { namespace } = await plantBare([]);
    const [list, json, mermaid] = await Promise.all(
      ['table', 'json', 'mermaid'].map((format) => teardown(namespace, '-o', format)),
    );
    expect([list!.status, json!.status, mermaid!.status]).toEqual([0, 0, 0]);
    expect(json!.json()).toMatchObject({ possible: true, gate: 'orphan', irreversible: true, cluster: 'test' });
    expect(list!.stdout).toMatch(/yes +The garden puts[^]*the Workers +2 +skipped[^]*cannot be undone/);
    expect(list!.stdout).not.toMatch(/\bgates?\b/i);
    expect(list!.stdout).toContain(`Plan hash: ${json!.json().hash}`);
    expect(mermaid!.stdout).toMatch(/^flowchart TD\n[^]*\n {2}managed_resources --> api_server\n/);
    expect(bed.proxy.writes()).toEqual([]);
  });

  test('exits 1 on a refusal, and 2 on bad arguments', async () => {
    const live = (await plantControlPlane(admin, newName(), { empty: true })).namespace;
    const left = (await plantBare([])).namespace;
    const cases: [string[], number, RegExp][] = [
      [[live], 1, /NO +The shoot is not migrating away/],
      [[live, '--apply', '--plan', 'abc'], 1, /error: .* is not torn down\. .*not migrating away/],
      [[left, '--apply', '--plan', 'abc'], 1, /error: .*abc is stale/],
      [['shoot--dev--typo', '-o', 'mermaid'], 1, /no namespace or Cluster/],
      [[left, '--apply'], 2, /needs --plan HASH/],
      [[left, '--plan', 'abc'], 2, /Add --apply/],
      [['Not/A/Name'], 2, /not the name of a namespace/],
    ];
    for (const [args, status, words] of cases) {
      const result = await teardown(...args);
      expect(result.stdout + result.stderr).toMatch(words);
      expect(result.status).toBe(status);
    }
    expect(bed.proxy.writes()).toEqual([]);
  });
});
