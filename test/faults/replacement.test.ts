import { expect, test } from 'vitest';
import { startAksPool } from '../jobs/node-health/aks-pool.ts';
import { refusal } from '../support/azure.ts';

const { proxy, azure, scene, wedge, step, steps, startAfresh, finishDeleting, deleteCalls } = await startAksPool();

test('killed at any change of the store, a replacement still deletes the machine once, and remembers it', async () => {
  for (let changes = 0, wasKilled = true; wasKilled; changes++) {
    if (changes > 0) await startAfresh();
    scene.store.changesLeft = changes;
    const isDead = () => scene.store.changesLeft < 0;
    proxy.intercept(() => (isDead() ? { status: 400 } : undefined));
    azure.intercept(() => (isDead() ? refusal(400, 'Killed') : undefined));
    wasKilled = false;
    for (let sweeps = 0; sweeps < 6 && !scene.pool.deleting; sweeps++) {
      await step();
      if (isDead()) [wasKilled, scene.store.changesLeft] = [true, Infinity];
    }
    expect(scene.pool.deleting, `after ${changes} changes`).toEqual(['bad']);

    scene.store.changesLeft = Infinity;
    await finishDeleting();
    await wedge('good-1');
    await steps(2);
    const { reason } = await step({ node: 'good-1', maxReplacementsPerDay: 2 });
    expect([reason, deleteCalls()]).toEqual([expect.stringContaining('No new node'), 1]);
  }
}, 240_000);
