import { readFileSync } from 'node:fs';
import { afterEach, beforeEach, vi } from 'vitest';
import { stringify } from 'yaml';
import { MINUTE } from '../../lib/base/time.ts';
import { wholeObjectSchema } from '../../lib/kube/objects.ts';
import { EVENTS } from '../../lib/kube/resources.ts';
import { PULUMI_CRDS } from '../../lib/sandbox/fixtures/pulumi.ts';
import { BlobStore } from '../../lib/azure/blob-store.ts';
import { listWork } from '../../lib/service/workflows/instances.ts';
import { CONTAINERS } from '../../lib/store/store.ts';
import { afterFile } from './after-file.ts';
import { emptyStorage } from './storage.ts';
import { startBed } from './bed.ts';
import { startDurable } from './durable.ts';
import { loadSourceApp } from './function-app.ts';
import { ago, startPulumi } from './pulumi.ts';

export const JOB = 'pulumi-updates';

/** Watches as they run in Azure: started by a sweep, and replayed by the real SDK. Await it at the top level. */
export async function startWatches() {
  const [bed, azurite] = await Promise.all([startBed({ crds: PULUMI_CRDS, fewKinds: true }), emptyStorage()]);
  const pulumi = await startPulumi(bed);
  const store = new BlobStore(azurite.blobs);

  const host = await loadSourceApp({
    AzureWebJobsStorage: azurite.connectionString,
    CARETAKER_KUBECONFIG_TEST: readFileSync(bed.kubeconfig, 'utf8'),
  });
  const durable = await startDurable(host);
  afterFile(() => durable.close());

  const watches = () => listWork(durable.engine, { job: JOB }, Date.now());
  const status = async () => (await watches())[0]?.status;
  const verdict = async () => (await status())?.verdict;
  const deletes = () => bed.proxy.writes().filter(({ method }) => method === 'DELETE');
  const events = async () =>
    (await bed.admin.reader.list(EVENTS, wholeObjectSchema, { namespace: 'default' }))
      .map(({ reason }) => String(reason))
      .toSorted();
  const writeConfig = (text: string) => store.write('config', 'caretaker.yaml', Buffer.from(text));

  function configure(settings: object = {}, name = 'test') {
    const clusters = [{ name, kubeconfig: { env: 'CARETAKER_KUBECONFIG_TEST' } }];
    return writeConfig(stringify({ jobs: { [JOB]: { mode: 'enforce', ...settings } }, clusters }));
  }

  async function sweep() {
    await host.fireTimer(`${JOB}-timer`);
    await host.deliver(`${JOB}-worker`, azurite.queues);
  }

  /** A run that has been silent for that long, and whose watch has not yet taken a step. */
  async function watched(silentFor = 31 * MINUTE) {
    const run = await pulumi.running('web', ago(silentFor));
    await sweep();
    return run;
  }

  async function wipe(...containers: string[]) {
    for (const name of containers) {
      const container = azurite.blobs.getContainerClient(name);
      if (!(await container.exists())) continue;
      for await (const blob of container.listBlobsFlat()) await container.deleteBlob(blob.name);
    }
  }

  async function reset() {
    vi.useRealTimers();
    durable.reset();
    await Promise.all([pulumi.clear(), wipe(...CONTAINERS)]);
    await configure();
    bed.proxy.reset();
    host.logs.length = 0;
  }

  beforeEach(reset);
  afterEach(() => void vi.useRealTimers());

  return {
    bed,
    pulumi,
    store,
    host,
    durable,
    watches,
    status,
    verdict,
    deletes,
    events,
    writeConfig,
    configure,
    sweep,
    watched,
    wipe,
    reset,
  };
}
