import pMap from 'p-map';
import { describe, expect, test } from 'vitest';
import { MINUTE } from '../../lib/base/time.ts';
import { PODS } from '../../lib/kube/resources.ts';
import type { PulumiRun } from '../../lib/sandbox/pulumi-run.ts';
import { ago, STOPPED } from '../support/pulumi.ts';
import { startWatches } from '../support/watches.ts';

const { bed, pulumi, durable, watches, verdict, deletes, events, configure, sweep, watched, reset } =
  await startWatches();
const { admin, proxy } = bed;
const { stateOf } = pulumi;
const { advance } = durable;

describe('delivery at least once', () => {
  /** Plays a whole stop. `react` is the cluster's part, and runs after every delivery of an activity. */
  async function playStop(react: (run: PulumiRun) => Promise<unknown>, loses: (delivery: number) => boolean) {
    await reset();
    await configure({ pollInterval: '5m' });
    const run = await watched();
    let deliveries = 0;
    durable.delivery.twice = true;
    durable.delivery.around = async (activity) => {
      const result = await activity();
      await react(run);
      if (loses(++deliveries)) throw new Error('The worker was killed.');
      return result;
    };
    await advance(25 * MINUTE);
    const { deletionTimestamp } = (await admin.get(PODS, run.pod))!.metadata;
    return {
      deliveries,
      end: [await stateOf(run), await verdict(), await events(), deletes().length, deletionTimestamp],
    };
  }

  const END = [STOPPED, 'stopped', ['CaretakerDeleted', 'IdleTimeout', 'IdleWarning'], 1, undefined];
  const operatorReacts = (run: PulumiRun) => run.reactToDeletion(Date.now());

  test('killed after each step in turn, with every activity run twice, it deletes one pod and ends the same', async () => {
    const { deliveries, end } = await playStop(operatorReacts, () => false);
    expect([deliveries, end]).toEqual([6, END]);
    for (let lost = 2; lost <= deliveries; lost += 2)
      expect((await playStop(operatorReacts, (delivery) => delivery === lost)).end).toEqual(END);
  });

  test('the same holds when the pod is replaced and the operator records nothing', async () => {
    const replacePod = async (run: PulumiRun) => {
      if (!(await admin.get(PODS, run.pod))?.metadata.deletionTimestamp) return;
      await admin.destroy(PODS, run.pod);
      await run.startPod(Date.now());
    };
    expect((await playStop(replacePod, (delivery) => delivery % 4 === 0)).end).toEqual(END);
  });
});

test(
  '200 watches run at once, at 3 reads a poll and one of the cluster itself, and the next waits',
  { timeout: 10 * MINUTE },
  async () => {
    const names = Array.from({ length: 200 }, (_, index) => `stack${index}`);
    const runs = await pMap(names, (name) => pulumi.running(name), { concurrency: 16 });
    await sweep();
    await pulumi.running('late', ago(10 * MINUTE));
    await sweep();
    await advance(0);
    proxy.reset();
    await advance(MINUTE);
    const identities = proxy.requests.filter(({ path }) => path === '/api/v1/namespaces/kube-system');
    expect([proxy.requests.length - identities.length, identities.length]).toEqual([600, 200]);
    expect((await watches()).map((work) => `${work.runtime} ${work.status.verdict}`)).toEqual(
      names.map(() => 'running active'),
    );

    await runs[0]!.mark(['Complete'], 'Updated', Date.now());
    await sweep();
    expect(durable.instances.size).toBe(201);
  },
);
