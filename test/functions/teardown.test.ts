import { readFileSync } from 'node:fs';
import { expect, test } from 'vitest';
import { stringify } from 'yaml';
import { findJob, WORKFLOW_JOBS } from '../../lib/jobs/index.ts';
import { approveTeardown, planTeardown } from '../../lib/operations/teardown.ts';
import { SECOND } from '../../lib/base/time.ts';
import { CLUSTERS } from '../../lib/jobs/teardown/gardener.ts';
import { NAMESPACES } from '../../lib/kube/resources.ts';
import { GARDENER_CRDS, OLD_SEED, plantOrphan } from '../../lib/sandbox/fixtures/gardener.ts';
import { afterFile } from '../support/after-file.ts';
import { StandIns } from '../support/gardener-stand-ins.ts';
import { waitFor } from '../../lib/sandbox/wait.ts';
import { BlobStore } from '../../lib/azure/blob-store.ts';
import { cancelWork, inspectWork, startWork } from '../../lib/service/workflows/instances.ts';
import { emptyStorage } from '../support/storage.ts';
import { HAS_CONTROLLERS, startBed } from '../support/bed.ts';
import { startDurable } from '../support/durable.ts';
import { loadSourceApp } from '../support/function-app.ts';

const [bed, azurite] = await Promise.all([
  startBed({ fewKinds: true, crds: GARDENER_CRDS, controllers: true }),
  emptyStorage(),
]);
const { admin } = bed;
const store = new BlobStore(azurite.blobs);

const host = await loadSourceApp({
  AzureWebJobsStorage: azurite.connectionString,
  CARETAKER_KUBECONFIG_TEST: readFileSync(bed.kubeconfig, 'utf8'),
});
const durable = await startDurable(host);
const { engine } = durable;
afterFile(() => durable.close());

test.runIf(HAS_CONTROLLERS)(
  'a durable teardown runs once, can be cancelled and started again, and bears repeated steps',
  async () => {
    const jobs = { teardown: { mode: 'enforce', seedName: OLD_SEED, garden: 'test' } };
    const clusters = [{ name: 'test', kubeconfig: { env: 'CARETAKER_KUBECONFIG_TEST' } }];
    await store.write('config', 'caretaker.yaml', Buffer.from(stringify({ jobs, clusters })));
    const name = 'shoot--dev--web';
    const standIns = new StandIns(admin, await plantOrphan(admin, name, { workerless: true }));

    const caretaker = bed.caretaker(jobs);
    const plan = () => planTeardown(caretaker, caretaker.clusters[0]!, name);
    const { hash } = await plan();
    const order = {
      cluster: 'test',
      job: findJob(WORKFLOW_JOBS, 'teardown'),
      apply: true,
      trigger: { kind: 'http', by: 'test' },
    } as const;
    const start = async () => startWork(engine, { ...order, ...approveTeardown(await plan(), hash!) }, Date.now());

    const { id } = (await start()).work;
    await durable.advance(2 * SECOND);
    expect((await inspectWork(engine, id))?.status.tasks).toContainEqual(
      expect.objectContaining({
        id: 'extensions',
        state: 'running',
        since: expect.any(String),
        note: expect.stringContaining('Extension main'),
      }),
    );
    expect(await start()).toMatchObject({ started: false, work: { id } });
    expect(await cancelWork(engine, store, id)).toMatchObject({ runtime: 'cancelled' });
    expect(await start()).toMatchObject({ started: true, work: { id } });

    durable.delivery.twice = true;
    const namespace = () => admin.reader.getMetadata(NAMESPACES, { name });
    while ((await inspectWork(engine, id))?.runtime === 'running') {
      await durable.advance(5 * SECOND);
      await standIns.turn();
      // The namespace controller keeps real time.
      if ((await namespace())?.metadata.deletionTimestamp)
        await waitFor('the namespace to go', async () => !(await namespace()));
    }
    expect(await inspectWork(engine, id)).toMatchObject({ runtime: 'succeeded', status: { verdict: 'finished' } });
    expect([await admin.names(CLUSTERS), await namespace(), standIns.destroyed]).toEqual([[], undefined, []]);
  },
);
