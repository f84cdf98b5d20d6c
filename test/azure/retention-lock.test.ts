import { BlobServiceClient } from '@azure/storage-blob';
import { expect, test } from 'vitest';
import { BackupWriter, pack, partKeysOf, readPart } from '../../lib/store/backups.ts';
import { BLOB_CLIENT_OPTIONS, BlobStore } from '../../lib/azure/blob-store.ts';
import { afterFile } from '../support/after-file.ts';
import { emptyStorage } from '../support/storage.ts';
import { startProxy } from '../support/proxy.ts';

// Azurite has no immutability policies, so a proxy refuses what Azure does under one: an overwrite, and a delete.

const azurite = await emptyStorage();
const { origin } = new URL(azurite.blobUrl);
const proxy = await startProxy(origin);
afterFile(() => proxy.close());
const direct = new BlobStore(azurite.blobs);
const store = new BlobStore(
  BlobServiceClient.fromConnectionString(azurite.connectionString.replace(origin, proxy.url), BLOB_CLIENT_OPTIONS),
);

const CODE = 'BlobImmutableDueToPolicy';
const IMMUTABLE = {
  status: 409,
  headers: { 'x-ms-error-code': CODE, 'content-type': 'application/xml' },
  body: `<Error><Code>${CODE}</Code></Error>`,
};

test('a write whose reply was lost succeeds, and a real overwrite is refused by name', async () => {
  const data = Buffer.from('intent');
  proxy.intercept(async ({ method }) => {
    if (method !== 'PUT') return undefined;
    if (await direct.read('journal', 'entry')) return IMMUTABLE;
    await direct.write('journal', 'entry', data);
    return 'reset';
  });
  await store.write('journal', 'entry', data);
  await expect(store.write('journal', 'entry', Buffer.from('other'))).rejects.toThrow('retention lock');
  expect((await store.read('journal', 'entry'))?.data).toEqual(data);
});

test('an unfinished backup that cannot be discarded fails nothing, and is never written over', async () => {
  proxy.intercept(({ method }) => (method === 'DELETE' ? IMMUTABLE : undefined));
  const writer = new BackupWriter(store, 'batch');
  const add = async (id: string) => {
    const object = { apiVersion: 'v1', kind: 'ConfigMap', metadata: { name: id, uid: id } };
    await writer.add(pack({ id, plural: 'configmaps', whole: true, object }));
    return writer.flush();
  };
  await add('abandoned');
  await writer.discard();
  const parts = await Promise.all(partKeysOf(await add('kept')).map((key) => readPart(store, key)));
  expect(parts.map(({ records }) => records.map((read) => read().id))).toEqual([['abandoned'], ['kept']]);
});
