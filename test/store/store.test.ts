import { randomUUID } from 'node:crypto';
import { readdirSync, statSync } from 'node:fs';
import path from 'node:path';
import { BlobServiceClient } from '@azure/storage-blob';
import fc from 'fast-check';
import { describe, expect, onTestFinished, test, vi } from 'vitest';
import * as z from 'zod';
import { HOUR } from '../../lib/base/time.ts';
import { freePort } from '../../lib/sandbox/daemons.ts';
import { BLOB_CLIENT_OPTIONS, BlobStore } from '../../lib/azure/blob-store.ts';
import { readDocument, updateDocument } from '../../lib/store/documents.ts';
import { FolderStore } from '../../lib/store/folder-store.ts';
import { keySegment, type Store, StoreError } from '../../lib/store/store.ts';
import { emptyStorage } from '../support/storage.ts';
import { scratchFile, scratchFolder } from '../support/scratch.ts';

const azurite = await emptyStorage();
const folder = scratchFolder();
const bytes = (text: string) => Buffer.from(text);

describe.each<[string, () => Store]>([
  ['a folder', () => new FolderStore(folder)],
  ['Azure Blob', () => new BlobStore(azurite.blobs)],
])('a store on %s', (_kind, open) => {
  const [store, other] = [open(), open()];
  const text = async (key: string) => (await other.read('state', key))?.data.toString();

  test('is empty before its first write', async () => {
    expect(await store.read('switches', 'nothing')).toBeUndefined();
    expect(await store.list('switches', '')).toEqual([]);
  });

  test('gives back the very bytes, in their own container alone', async () => {
    const data = Buffer.from([0, 255, 10, 13]);
    await store.write('backups', 'a/b/c', data);
    expect((await other.read('backups', 'a/b/c'))?.data).toEqual(data);
    expect(await other.read('journal', 'a/b/c')).toBeUndefined();
  });

  test('lists by any prefix, in order', async () => {
    for (const key of ['x/2/b', 'x/1/a', 'x/10', 'xy/1']) await store.write('journal', key, bytes(key));
    expect(await other.list('journal', 'x/')).toEqual(['x/1/a', 'x/10', 'x/2/b']);
    expect(await other.list('journal', 'x/1')).toEqual(['x/1/a', 'x/10']);
    expect(await other.list('journal', 'z/')).toEqual([]);
  });

  test('swaps only from the version that was read', async () => {
    const key = randomUUID();
    expect(await store.swap('state', key, bytes('one'), undefined)).toBe(true);
    expect(await store.swap('state', key, bytes('again'), undefined)).toBe(false);
    const { version } = (await store.read('state', key))!;
    expect(await other.swap('state', key, bytes('two'), version)).toBe(true);
    expect(await store.swap('state', key, bytes('stale'), version)).toBe(false);
    expect(await store.swap('state', randomUUID(), bytes('absent'), version)).toBe(false);
    expect(await text(key)).toBe('two');
  });

  test('loses no update among parallel writers', async () => {
    const counter = { container: 'state' as const, key: randomUUID(), schema: z.object({ count: z.number() }) };
    const increment = () => updateDocument(open(), counter, (current) => ({ count: (current?.count ?? 0) + 1 }));
    await Promise.all(Array.from({ length: 10 }, increment));
    expect(await readDocument(store, counter)).toEqual({ count: 10 });
  });

  test('gives a lock to one holder at a time', async () => {
    const locks = await Promise.all([store, other, open()].map((each) => each.lock('locks/one')));
    const held = locks.filter((lock) => lock !== undefined);
    expect(held).toHaveLength(1);
    const unrelated = await other.lock('locks/two');
    expect(unrelated).toBeDefined();
    await Promise.all([held[0]?.release(), unrelated?.release()]);
    const next = await other.lock('locks/one');
    expect([held[0]?.lost.aborted, next?.lost.aborted]).toEqual([false, false]);
    await next?.release();
  });
});

test("a folder store loses none of its own parallel updates, though the file system's clock is behind", async () => {
  vi.useFakeTimers({ toFake: ['Date'], now: Date.now() + HOUR });
  onTestFinished(() => void vi.useRealTimers());
  const store = new FolderStore(scratchFolder());
  const counter = { container: 'state' as const, key: 'count', schema: z.object({ count: z.number() }) };
  const increment = () => updateDocument(store, counter, (current) => ({ count: (current?.count ?? 0) + 1 }));
  await Promise.all(Array.from({ length: 100 }, increment));
  expect(await readDocument(store, counter)).toEqual({ count: 100 });
});

test('a folder store is for its owner alone', async () => {
  const store = new FolderStore(path.join(scratchFolder(), 'store'));
  await store.write('backups', 'a/b', bytes('secret'));
  const entries = ['', ...readdirSync(store.location, { recursive: true, encoding: 'utf8' })];
  expect(entries.map((entry) => statSync(path.join(store.location, entry)).mode & 0o777)).toEqual([
    0o700, 0o700, 0o700, 0o600,
  ]);
});

test('a store that cannot be reached is an error, never an empty one, and shows no signature', async () => {
  const dead = new BlobStore(
    new BlobServiceClient(`http://127.0.0.1:${await freePort()}/account?sig=canary`, undefined, BLOB_CLIENT_OPTIONS),
  );
  await expect(dead.read('switches', 'pauses.json')).rejects.toThrow(/account \(ECONNREFUSED\)\. Check/);
  await expect(new FolderStore(scratchFile('file', '')).read('switches', 'pauses.json')).rejects.toThrow(StoreError);
});

test('no name can steer a path, or share a key with another', () => {
  const name = fc.oneof(
    fc.string({ unit: 'binary', maxLength: 200 }),
    fc.string({ unit: fc.constantFrom('.', '/', '\\', '_', '2f') }),
  );
  fc.assert(
    fc.property(name, name, (a, b) => {
      expect(keySegment(a)).toMatch(/^[\w~-]{1,100}$/);
      expect(keySegment(a) === keySegment(b)).toBe(a === b);
    }),
  );
});
