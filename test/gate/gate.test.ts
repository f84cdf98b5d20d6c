import { mkdirSync, writeFileSync } from 'node:fs';
import path from 'node:path';
import pMap from 'p-map';
import { beforeEach, describe, expect, test } from 'vitest';
import { HOUR, isoTime, MINUTE } from '../../lib/base/time.ts';
import { SYMPHONIES } from '../../lib/jobs/inventory-gc/eno.ts';
import { NAMESPACES, SECRETS } from '../../lib/kube/resources.ts';
import { resumeScopes } from '../../lib/operations/pause.ts';
import { ENO_CRDS, inventorySecret, symphony } from '../../lib/sandbox/fixtures/eno.ts';
import { FolderStore } from '../../lib/store/folder-store.ts';
import { addPause } from '../../lib/store/pauses.ts';
import { CONTAINERS, type Store } from '../../lib/store/store.ts';
import { type CaretakerOptions, startBed, sweep } from '../support/bed.ts';
import { storedRecords, storedText } from '../support/records.ts';
import { scratchFolder } from '../support/scratch.ts';

const bed = await startBed({ fewKinds: true, crds: ENO_CRDS });
const { admin, proxy } = bed;
await admin.create(SYMPHONIES, symphony('default', 'main'));

const FIRST = { namespace: 'kube-system', name: 'orphan-000' };
const CANARY = 'canary-value-9f3';

function caretakerWith(settings: object = {}, options?: CaretakerOptions) {
  return bed.caretaker(
    { 'inventory-gc': { mode: 'enforce', upstreams: [{ namespace: 'default' }], ...settings } },
    options,
  );
}

async function plant(count: number) {
  const names = Array.from({ length: count }, (_, index) => `orphan-${String(index).padStart(3, '0')}`);
  const create = (name: string) =>
    admin.create(
      SECRETS,
      inventorySecret({ namespace: 'default', synthesizer: 'gone', uuid: 'u', name, inventory: CANARY }),
    );
  await pMap(names, create, { concurrency: 16 });
}

const remaining = async () => (await admin.names(SECRETS)).length;
const collect = (caretaker, request?) => sweep(caretaker, 'inventory-gc', request);
const outcomes = ({ findings }) => findings.map(({ outcome }) => outcome);
const pause = (store: Store, scope: object = {}) =>
  addPause(store, { reason: 'incident', by: 'test', since: isoTime(Date.now()), ...scope }, Date.now());
/** A file where the container's folder should be makes every use of it fail. */
const breakContainer = (store: Store, container: string) => writeFileSync(path.join(store.location, container), '');

beforeEach(async () => {
  await bed.clear(SECRETS);
  await admin.patch(NAMESPACES, { name: 'kube-system' }, { metadata: { annotations: null, labels: null } });
});

test.each([
  { mode: 'observe', apply: true },
  { mode: 'enforce', apply: false },
])(
  'mode $mode with apply $apply writes nothing to the cluster, and only --apply records the run',
  async ({ mode, apply }) => {
    await plant(1);
    const caretaker = caretakerWith({ mode });
    expect(await collect(caretaker, { apply })).toMatchObject({ dryRun: true, findings: [{ outcome: 'planned' }] });
    expect(proxy.writes()).toEqual([]);
    expect(await storedText(caretaker.store, 'journal', 'backups')).toBe('');
    expect((await storedText(caretaker.store, ...CONTAINERS)) !== '').toBe(apply);
  },
);

describe('the pause switch', () => {
  test.each([
    [{}, 'held'],
    [{ cluster: 'test' }, 'held'],
    [{ job: 'inventory-gc' }, 'held'],
    [{ cluster: 'test', job: 'expiry' }, 'done'],
    [{ cluster: 'elsewhere' }, 'done'],
    [{ until: isoTime(Date.now() - MINUTE) }, 'done'],
  ])('a pause of %j leaves the delete %s, as the plan shows', async (scope, outcome) => {
    await plant(1);
    const caretaker = caretakerWith();
    await pause(caretaker.store, scope);
    expect(outcomes(await collect(caretaker, { apply: false }))).toEqual([outcome.replace('done', 'planned')]);
    expect(await collect(caretaker)).toMatchObject({ status: 'complete', findings: [{ outcome }] });
    expect(await remaining()).toBe(outcome === 'held' ? 1 : 0);
  });

  test.each<[string, (store: Store) => unknown]>([
    ['unreadable', (store) => breakContainer(store, 'switches')],
    ['damaged', (store) => store.write('switches', 'pauses.json', Buffer.from('{'))],
  ])('one that is %s means paused', async (_state, spoil) => {
    await plant(1);
    const caretaker = caretakerWith();
    await spoil(caretaker.store);
    expect(await collect(caretaker)).toMatchObject({ status: 'partial', findings: [{ outcome: 'held' }] });
    expect(await remaining()).toBe(1);
  });

  test('a pause in mid-sweep stops every delete that starts 5 s later, and the unused budget goes back', async () => {
    await plant(40);
    const caretaker = caretakerWith({ maxDeletesPerHour: 40 });
    let fiveSecondsAfterPause: Promise<unknown> | undefined;
    proxy.intercept(async ({ method }) => {
      if (method !== 'DELETE') return;
      fiveSecondsAfterPause ??= pause(caretaker.store).then(() => new Promise((resolve) => setTimeout(resolve, 5000)));
      await fiveSecondsAfterPause;
    });
    await collect(caretaker);
    // At most the first batch of ten was already in flight.
    expect(await remaining()).toBeGreaterThanOrEqual(30);

    await resumeScopes(caretaker.store, undefined, {}, Date.now());
    await collect(caretaker);
    expect(await remaining()).toBe(0);
  });

  test("a short pause does not end someone else's open-ended one", async () => {
    await plant(1);
    const caretaker = caretakerWith({}, { clock: () => Date.now() + HOUR });
    await pause(caretaker.store);
    await pause(caretaker.store, { until: isoTime(Date.now() + MINUTE) });
    expect(outcomes(await collect(caretaker))).toEqual(['held']);
  });

  test('a write that is waiting to be retried also stops', async () => {
    await plant(1);
    const caretaker = caretakerWith();
    proxy.once(
      ({ method }) => method === 'DELETE',
      () => pause(caretaker.store).then(() => ({ status: 429, headers: { 'retry-after': '3' } })),
    );
    expect((await collect(caretaker)).findings).toMatchObject([
      { outcome: 'held', heldBy: 'pause', why: expect.stringContaining('paused') },
    ]);
    expect(await remaining()).toBe(1);
  });
});

test.each([
  [SECRETS, FIRST, 'labels'],
  [SECRETS, FIRST, 'annotations'],
  [NAMESPACES, { name: 'kube-system' }, 'labels'],
  [NAMESPACES, { name: 'kube-system' }, 'annotations'],
])('the keep marker on a $kind holds a delete: %#', async (resource, key, field) => {
  await plant(1);
  await admin.patch(resource, key, { metadata: { [field]: { 'caretaker/keep': 'true' } } });
  for (const apply of [false, true]) {
    expect((await collect(caretakerWith(), { apply })).findings).toMatchObject([
      { outcome: 'held', heldBy: 'keep', why: expect.stringContaining('caretaker/keep') },
    ]);
  }
  expect(await remaining()).toBe(1);
});

test('a namespace that cannot be read holds its deletes, since it might be kept', async () => {
  await plant(1);
  proxy.intercept((request) => (request.path === '/api/v1/namespaces/kube-system' ? { status: 403 } : undefined));
  expect(await collect(caretakerWith())).toMatchObject({
    status: 'partial',
    findings: [{ outcome: 'held', heldBy: 'fault' }],
  });
  expect(await remaining()).toBe(1);
});

describe('the budget', () => {
  test('holds what is over, across batches and runs, for a rolling hour', async () => {
    await plant(130);
    let now = Date.now();
    const caretaker = caretakerWith({ maxDeletesPerHour: 60 }, { clock: () => now });
    const plan = await collect(caretaker, { apply: false });
    expect(outcomes(plan)).toEqual([...Array(60).fill('planned'), ...Array(70).fill('held')]);
    expect(plan.findings.at(-1)).toMatchObject({ heldBy: 'budget', why: expect.stringContaining('maxDeletesPerHour') });

    for (const [wait, left] of [
      [0, 70],
      [HOUR - 1, 70],
      [1, 10],
    ] as const) {
      now += wait;
      await collect(caretaker);
      expect(await remaining()).toBe(left);
    }
  });

  test('two runners without the lock keep to one budget', async () => {
    await plant(160);
    const folder = scratchFolder();
    const unlocked = () =>
      Object.assign(new FolderStore(folder), {
        lock: async () => ({ lost: new AbortController().signal, release: async () => undefined }),
      });
    const reports = await Promise.all(
      [1, 2].map(() => collect(caretakerWith({ maxDeletesPerHour: 70 }, { store: unlocked() }))),
    );
    expect(reports.map(({ status }) => status)).toEqual(['complete', 'complete']);
    expect(await remaining()).toBe(90);
  });

  test('a delete that keeps failing is charged once, and starves no other', async () => {
    await plant(1);
    const caretaker = caretakerWith({ maxDeletesPerHour: 2 });
    proxy.intercept((request) =>
      request.method === 'DELETE' && request.path.endsWith(FIRST.name) ? { status: 500 } : undefined,
    );
    for (const _ of [1, 2, 3]) await collect(caretaker);
    await admin.create(
      SECRETS,
      inventorySecret({ namespace: 'default', synthesizer: 'gone', uuid: 'u', name: 'other' }),
    );
    expect(outcomes(await collect(caretaker))).toEqual(['failed', 'done']);
  });

  test('a damaged ledger holds the deletes', async () => {
    await plant(1);
    const caretaker = caretakerWith();
    await caretaker.store.write('state', 'budgets/test/inventory-gc.json', Buffer.from('nonsense'));
    expect(await collect(caretaker)).toMatchObject({ status: 'partial', errors: [expect.stringContaining('damaged')] });
    expect(await remaining()).toBe(1);
  });
});

describe('records', () => {
  test('the whole backup and the intent are stored before the delete, and the outcome after', async () => {
    await plant(1);
    const original = await admin.get(SECRETS, FIRST);
    const caretaker = caretakerWith();
    let atDelete;
    proxy.once(
      ({ method }) => method === 'DELETE',
      async () => {
        atDelete = {
          backups: await storedRecords(caretaker.store, 'backups'),
          journal: await storedRecords(caretaker.store, 'journal'),
        };
      },
    );
    const { runId } = await collect(caretaker);

    expect(atDelete.backups.map(({ target }) => target.object)).toEqual([original]);
    expect(atDelete.journal).toMatchObject([
      {
        format: 2,
        type: 'intent',
        id: atDelete.backups[0].id,
        runId,
        object: FIRST,
        verdict: 'orphaned',
        trigger: { kind: 'cli' },
      },
    ]);
    expect((await storedRecords(caretaker.store, 'journal'))[1]).toMatchObject({
      id: atDelete.backups[0].id,
      outcome: 'done',
    });
  });

  test.each(['backups', 'journal'])('there is no delete when the %s cannot be stored', async (container) => {
    await plant(1);
    const caretaker = caretakerWith();
    // A store's first run looks in the journal for the cluster's earlier names.
    await collect(caretakerWith({ mode: 'observe' }, { store: caretaker.store }));
    breakContainer(caretaker.store, container);
    expect(await collect(caretaker)).toMatchObject({ status: 'partial', findings: [{ outcome: 'failed' }] });
    expect(proxy.writes()).toEqual([]);
  });

  test('when a whole batch is refused, the rest is not backed up in vain, and no budget is spent', async () => {
    await plant(30);
    const caretaker = caretakerWith({ maxDeletesPerHour: 30 });
    proxy.intercept(({ method }) => (method === 'DELETE' ? { status: 403 } : undefined));
    expect(outcomes(await collect(caretaker))).toEqual([...Array(10).fill('failed'), ...Array(20).fill('held')]);
    expect(await storedRecords(caretaker.store, 'backups')).toHaveLength(10);
    expect(await storedText(caretaker.store, 'state')).toContain('"charges":[]');
  });

  test('an outcome that cannot be stored makes the run partial', async () => {
    await plant(1);
    const caretaker = caretakerWith();
    proxy.once(
      ({ method }) => method === 'DELETE',
      async () => {
        const [intents = ''] = await caretaker.store.list('journal', '');
        mkdirSync(path.join(caretaker.store.location, 'journal', intents.replace(/intents.*/, 'outcomes.jsonl')));
      },
    );
    expect(await collect(caretaker)).toMatchObject({ status: 'partial', findings: [{ outcome: 'done' }] });
  });

  test('a delete that a finalizer holds is terminating', async () => {
    await plant(1);
    await admin.patch(SECRETS, FIRST, { metadata: { finalizers: ['example.com/hold'] } });
    expect(outcomes(await collect(caretakerWith()))).toEqual(['terminating']);
  });

  test("a Secret's value is in its backup and nowhere else, though kubectl has copied it into the metadata", async () => {
    await plant(1);
    const annotations = {
      'kubectl.kubernetes.io/last-applied-configuration': JSON.stringify({ stringData: { key: CANARY } }),
    };
    await admin.patch(SECRETS, FIRST, { metadata: { annotations } });
    const caretaker = caretakerWith();
    const reports = [await collect(caretaker, { apply: false }), await collect(caretaker)];
    const elsewhere = JSON.stringify([
      reports,
      caretaker.logged,
      await storedText(caretaker.store, 'journal', 'state'),
    ]);

    expect(await storedText(caretaker.store, 'backups')).toContain(btoa(CANARY));
    for (const secret of [CANARY, btoa(CANARY), bed.plane.tokens.admin]) expect(elsewhere).not.toContain(secret);
  });
});
