import { type Azurite, startAzurite } from './azurite.ts';

// It outlives this module, which is loaded anew after a file that used the function app.
const worker: { azurite?: Promise<Azurite> } = globalThis;

/** An empty storage account for one test file. Files that share a process share its Azurite, one after another. */
export async function emptyStorage(): Promise<Azurite> {
  const azurite = await (worker.azurite ??= startAzurite());
  for await (const { name } of azurite.blobs.listContainers()) await azurite.blobs.deleteContainer(name);
  for await (const { name } of azurite.queues.listQueues()) await azurite.queues.deleteQueue(name);
  return azurite;
}
