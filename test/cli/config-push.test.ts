import { writeFileSync } from 'node:fs';
import { beforeEach, expect, test } from 'vitest';
import { BlobStore } from '../../lib/azure/blob-store.ts';
import { afterFile } from '../support/after-file.ts';
import { emptyStorage } from '../support/storage.ts';
import { cli } from '../support/cli.ts';
import { startProxy } from '../support/proxy.ts';
import { scratchFile } from '../support/scratch.ts';

const azurite = await emptyStorage();
const proxy = await startProxy(new URL(azurite.blobUrl).origin);
afterFile(() => proxy.close());
const store = new BlobStore(azurite.blobs);

const configOf = (mode: string) => `state: ${proxy.url}/devstoreaccount1\njobs:\n  node-health: { mode: ${mode} }\n`;
const stored = async () => (await store.read('config', 'caretaker.yaml'))?.data.toString();
const edit = (text: string) => store.write('config', 'caretaker.yaml', Buffer.from(text));
const push = (...args: string[]) => cli(['config', 'push', ...args]);

beforeEach(async () => {
  proxy.reset();
  await azurite.blobs.getContainerClient('config').deleteIfExists();
});

test('a file is uploaded as it is, and replaces its own earlier push', async () => {
  const file = scratchFile('fleet.yaml', `# A comment.\n${configOf('observe')}`);
  expect(await push(file)).toMatchObject({ status: 0, stderr: expect.stringContaining(`Store: ${proxy.url}`) });
  expect(await stored()).toBe(`# A comment.\n${configOf('observe')}`);
  expect((await push(file, '-o', 'json')).json()).toMatchObject({ changed: false });

  writeFileSync(file, configOf('enforce'));
  expect(await push(file)).toMatchObject({ status: 0, stdout: expect.stringContaining('was pushed') });
  expect(await stored()).toBe(configOf('enforce'));
});

test("someone else's edit stays until it is named, even one that does not parse", async () => {
  const file = scratchFile('fleet.yaml', configOf('enforce'));
  await push(file);
  await edit('jobs: [');
  const refused = await push(file);
  expect(refused).toMatchObject({
    status: 1,
    stderr: expect.stringContaining('an edit that was not pushed from here'),
  });
  const [, digest] = /--replace (\w+)/.exec(refused.stderr)!;

  await edit(configOf('off'));
  const outdated = await push(file, '--replace', digest!);
  expect([outdated.status, await stored()]).toEqual([1, configOf('off')]);
  await push(file, '--replace', /--replace (\w+)/.exec(outdated.stderr)![1]!);
  expect(await stored()).toBe(configOf('enforce'));
});

test('an edit made in the middle of a push survives it', async () => {
  const file = scratchFile('fleet.yaml', configOf('observe'));
  await push(file);
  writeFileSync(file, configOf('enforce'));
  proxy.once(
    ({ method }) => method === 'PUT',
    () => edit(configOf('off')),
  );
  expect(await push(file)).toMatchObject({ status: 1, stderr: expect.stringContaining('edited during this push') });
  expect(await stored()).toBe(configOf('off'));
});

test.each([
  ['a misspelt mode', configOf('enforec'), /fleet\.yaml:3: .*Did you mean "enforce"/],
  ['a kubeconfig file', `${configOf('off')}clusters: [{ name: a, kubeconfig: { path: a } }]`, /must, in Azure, be/],
  ['a local store', 'state: ./store', /No function app reads a local folder/],
])('a configuration with %s is not uploaded', async (_name, text, message) => {
  expect(await push(scratchFile('fleet.yaml', text))).toMatchObject({
    status: 2,
    stderr: expect.stringMatching(message),
  });
  expect(proxy.requests).toEqual([]);
});
