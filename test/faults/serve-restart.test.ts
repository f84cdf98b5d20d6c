import { expect, onTestFinished, test } from 'vitest';
import { MINUTE } from '../../lib/base/time.ts';
import { MANAGED_RESOURCES } from '../../lib/jobs/teardown/gardener.ts';
import { NAMESPACES } from '../../lib/kube/resources.ts';
import { GARDENER_CRDS, OLD_SEED, plantRelease } from '../../lib/sandbox/fixtures/gardener.ts';
import { PULUMI_CRDS } from '../../lib/sandbox/fixtures/pulumi.ts';
import { HAS_CONTROLLERS, startBed } from '../support/bed.ts';
import { isWrite } from '../support/proxy.ts';
import { ago, startPulumi, STOPPED } from '../support/pulumi.ts';
import { startServe } from '../support/serve.ts';
import { ALL_OFF } from '../service/idle-serve.ts';

const bed = await startBed({ crds: [...GARDENER_CRDS, ...PULUMI_CRDS], controllers: true });
const { admin, proxy } = bed;
const pulumi = await startPulumi(bed);

test.runIf(HAS_CONTROLLERS)(
  'after kill -9 in the middle of a watch and of a teardown, a restart finishes both',
  async () => {
    const config = bed.configFile({
      ...ALL_OFF,
      'pulumi-updates': { mode: 'enforce', pollInterval: '1s' },
      teardown: { mode: 'enforce', seedName: OLD_SEED, garden: 'test', releaseAfter: 0 },
    });
    const run = await pulumi.running('web', ago(31 * MINUTE));
    const { namespace } = await plantRelease(admin, 'shoot--dev--web');
    const first = await startServe(onTestFinished, ['--config', config]);

    // The watch has deleted the pod and waits for the operator. The teardown dies with its first write unanswered.
    const watches = async ({ api } = first) => (await api('GET', 'watches')).body.watches;
    await expect.poll(watches).toMatchObject([{ status: { verdict: 'stopping' } }]);
    const [watch] = await watches();
    const teardown = (more = {}) => first.api('POST', 'teardowns', { cluster: 'test', namespace, ...more });
    const approval = { apply: true, plan: (await teardown()).body.hash };
    proxy.once(
      (request) => isWrite(request) && request.path.includes(namespace),
      async () => {
        first.child.kill('SIGKILL');
        await first.ended;
        return 'reset' as const;
      },
    );
    const { id, startedAt } = (await teardown(approval)).body.teardown;
    await first.ended;
    expect(await admin.names(MANAGED_RESOURCES, { namespace })).not.toEqual([]);

    const second = await startServe(onTestFinished, ['--config', config]);
    expect(await run.reactToDeletion(Date.now())).toBe(true);
    await expect
      .poll(() => watches(second))
      .toMatchObject([{ id: watch.id, startedAt: watch.startedAt, runtime: 'succeeded' }]);
    await expect
      .poll(async () => (await second.api('GET', `teardowns/${id}`)).body)
      .toMatchObject({ startedAt, runtime: 'succeeded', status: { verdict: 'finished' } });
    expect(await pulumi.stateOf(run)).toBe(STOPPED);
    expect(await admin.get(NAMESPACES, { name: namespace })).toBeUndefined();
    expect(pulumi.writes().filter((write) => write.startsWith('DELETE pods/'))).toHaveLength(1);
  },
);
