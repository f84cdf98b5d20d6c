import { type Azurite, startAzurite } from './azurite.ts';

let starting: Promise<Azurite> | undefined;

/** An empty storage account for one test file. Files that share a process share its Azurite, one after another. */
export async function emptyStorage(): Promise<Azurite> {
  const azurite = await (starting ??= startAzurite());
  for await (const { name } of azurite.blobs.listContainers()) await azurite.blobs.deleteContainer(name);
  for await (const { name } of azurite.queues.listQueues()) await azurite.queues.deleteQueue(name);
  return azurite;
}
