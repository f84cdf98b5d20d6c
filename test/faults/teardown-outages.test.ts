import { describe, expect, test } from 'vitest';
import type { StepResult } from '../../lib/run/step.ts';
import { CaretakerError } from '../../lib/base/errors.ts';
import { HOUR, MINUTE } from '../../lib/base/time.ts';
import * as gardener from '../../lib/jobs/teardown/gardener.ts';
import { DEPLOYMENTS } from '../../lib/kube/resources.ts';
import { GARDENER_CRDS, plantOrphan } from '../../lib/sandbox/fixtures/gardener.ts';
import { HAS_CONTROLLERS, startBed } from '../support/bed.ts';
import { type Fault, isWrite } from '../support/proxy.ts';
import { scenario } from '../jobs/teardown/scenario.ts';
import { newName } from '../jobs/teardown/shoots.ts';
import { ended, FINISHED, isRunning, seedOf } from '../jobs/teardown/seed.ts';

const bed = await startBed({ crds: GARDENER_CRDS, controllers: true, fewKinds: true });
const { admin } = bed;
const { plantBare, remainsOf, expectNothingLeft } = seedOf(admin);
const { EXTENSIONS, MANAGED_RESOURCES } = gardener;

describe.runIf(HAS_CONTROLLERS).concurrent('an Orphan teardown', { timeout: 600_000 }, () => {
  test('leaves nothing of a hibernated shoot, though killed after every write and started afresh with the same hash', async (context) => {
    const shoot = await plantOrphan(admin, newName(), { hibernated: true });
    const playing = await scenario(bed, context, shoot);
    const { plan, hooks } = playing;
    const { hash } = await plan();
    const start = (await playing.approve()).state;
    let kills = 0;
    const deliver = (step: (signal: AbortSignal) => Promise<StepResult>) => {
      const kill = new AbortController();
      hooks.intercept = (request) => (isWrite(request) ? kill.abort(new CaretakerError('Killed.')) : undefined);
      return step(kill.signal);
    };
    const afterStep = async ({ actions }: StepResult) => {
      if (actions.length === 0) return undefined;
      // A plan lists every kind, so only some of the new starts make one.
      return kills++ % 8 === 0 && (await playing.namespace()) ? (await playing.approve(hash!)).state : start;
    };
    const { deleted } = await expectNothingLeft(shoot, playing, { deliver, afterStep });
    expect([kills > 25, deleted.includes('machines')]).toEqual([true, true]);
  });

  test('leaves nothing of a workerless shoot with no API server, though its worker is down for longer than any limit', async (context) => {
    const shoot = await plantOrphan(admin, newName(), { workerless: true });
    await admin.delete(DEPLOYMENTS, { namespace: shoot.namespace, name: 'kube-apiserver' });
    const playing = await scenario(bed, context, shoot);
    const afterStep = () => void (playing.time.now += 20 * MINUTE);
    expect((await expectNothingLeft(shoot, playing, { afterStep })).deleted).not.toContain('machines');
  });

  describe('in mid-run', () => {
    test.for(['/core.gardener.cloud/', '/managedresources'])(
      'it writes nothing while %s cannot be read, and then gives up',
      async (broken, context) => {
        const { run, writes, hooks } = await scenario(bed, context, await plantBare([MANAGED_RESOURCES, EXTENSIONS]));
        const afterStep = () => {
          hooks.intercept = ({ path }) => (path.includes(broken) ? { status: 403 } : undefined);
        };
        expect(await run({ afterStep })).toMatchObject(ended('aborted', 'Reads have failed for 5m'));
        expect(writes()).toEqual(['PATCH managedresources/shoot-core']);
      },
    );

    test('a kind that can no longer be listed holds the delete of the namespace', async (context) => {
      const { run, hooks, namespace } = await scenario(bed, context, await plantBare([]));
      const afterStep = () => {
        hooks.intercept = ({ path }) => (path.endsWith('/configmaps') ? { status: 403 } : undefined);
      };
      const deliver = async (step: () => Promise<StepResult>) => {
        const result = await step();
        // One refusal shows it; the task need not use up its 15 minutes.
        return result.actions.length > 0
          ? { ...result, step: { ending: 'failed' as const, status: result.step.status } }
          : result;
      };
      expect((await run({ afterStep, deliver })).summary).toMatch(/delete held.*Cannot list configmaps/);
      expect((await namespace())?.metadata.deletionTimestamp).toBeUndefined();
    });

    test.for([
      { outage: 4 * MINUTE, expected: FINISHED },
      { outage: HOUR, expected: ended('aborted', 'Reads have failed for 5m') },
    ])('with no connection for $outage ms, it is $expected.verdict', async ({ outage, expected }, context) => {
      const { run, caretaker, time } = await scenario(bed, context, await plantBare([EXTENSIONS]));
      const cluster = caretaker.clusters[0]!;
      const { source } = cluster;
      let until: number | undefined;
      const afterStep = (result: StepResult) => {
        if (isRunning(result, 'extensions')) until ??= time.now + outage;
        cluster.source = time.now < (until ?? 0) ? { path: `${source.path}.missing` } : source;
      };
      expect(await run({ afterStep })).toMatchObject(expected);
    });

    test('a new start deletes the Cluster when only it is left', async (context) => {
      const shoot = await plantBare([]);
      const { run, hooks, plan } = await scenario(bed, context, shoot);
      hooks.intercept = ({ method, path }) =>
        method === 'DELETE' && path.includes('/clusters/') ? { status: 403 } : undefined;
      expect(await run()).toMatchObject(ended('blocked', 'delete failed'));
      expect(await remainsOf(shoot)).toEqual(['cluster']);

      hooks.intercept = undefined;
      expect(await plan()).toMatchObject({ possible: true, namespaceUid: null });
      expect(await run()).toMatchObject(FINISHED);
      expect(await remainsOf(shoot)).toEqual([]);
    });
  });

  describe('is refused, with no write,', () => {
    test.for<[string, Fault, string]>([
      ['/core.gardener.cloud/', 'reset', 'The garden cannot be read'],
      ['/core.gardener.cloud/', 'cut', 'The garden cannot be read'],
      ['/core.gardener.cloud/', { status: 403 }, 'The garden cannot be read'],
      ['/core.gardener.cloud/', { status: 404 }, 'The garden cannot be read'],
      ['/workers', { status: 403 }, 'Cannot list workers'],
      ['/workers', { status: 404 }, 'Cannot list workers'],
    ])('when %s answers %j', async ([broken, fault, words], context) => {
      const { hooks, approve, writes } = await scenario(bed, context, await plantBare([]));
      hooks.intercept = ({ path }) => (path.includes(broken) ? fault : undefined);
      await expect(approve()).rejects.toThrow(words);
      expect(writes()).toEqual([]);
    });
  });
});
