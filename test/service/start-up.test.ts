import { createServer } from 'node:net';
import { describe, test } from 'vitest';
import { listen } from '../../lib/sandbox/daemons.ts';
import { scratchFile } from '../support/scratch.ts';
import { spawnServe, startServe } from '../support/serve.ts';
import { CONFIG, lastError, onNewStore } from './idle-serve.ts';

describe.concurrent('the lock on the store', () => {
  test('a second serve exits and names the first, which goes on', async ({ expect, onTestFinished }) => {
    const args = onNewStore();
    const first = await startServe(onTestFinished, args);
    await first.api('POST', 'pauses', { reason: 'kept' });
    const second = await spawnServe(onTestFinished, [...args, '--listen', new URL(first.url).host]).ended;
    expect(lastError(second)).toMatchObject({
      status: 1,
      level: 'error',
      message: expect.stringMatching(`Another "caretaker serve" holds the store .*: process ${first.child.pid} on `),
    });
    expect((await first.api('GET', 'pauses')).body.pauses).toMatchObject([{ reason: 'kept' }]);
  });
});

describe.concurrent('it says why it cannot start', () => {
  test('on a port that is taken, and then leaves the store free', async ({ expect, onTestFinished }) => {
    const other = createServer();
    onTestFinished(() => void other.close());
    const [args, address] = [onNewStore(), `127.0.0.1:${await listen(other)}`];
    expect(lastError(await spawnServe(onTestFinished, [...args, '--listen', address]).ended)).toMatchObject({
      status: 1,
      message: expect.stringMatching(`Cannot listen on ${address} .*EADDRINUSE.* --listen`),
    });
    expect((await startServe(onTestFinished, args)).output.stderr).not.toContain('Waiting');
  });

  test.for<[string, string[], NodeJS.ProcessEnv, number, RegExp]>([
    [
      'a bad configuration',
      ['--config', scratchFile('bad.yaml', 'jobs:\n  expiry:\n    mdoe: off\n')],
      {},
      2,
      /bad.yaml:3.*mdoe/,
    ],
    [
      'a store that cannot be written',
      ['--config', CONFIG, '--state', scratchFile('file', '')],
      {},
      1,
      /Cannot lock .*ENOTDIR.*--state/,
    ],
    ['a port with no host', [...onNewStore(), '--listen', '8080'], {}, 2, /HOST:PORT/],
    ['an empty token', onNewStore(), { CARETAKER_TOKEN: '' }, 2, /CARETAKER_TOKEN must have at least 16/],
    ['a flag that it would ignore', [...onNewStore(), '--cluster', 'test'], {}, 2, /Leave out --cluster/],
  ])('with %s', async ([, args, env, status, message], { expect, onTestFinished }) => {
    const ended = await spawnServe(onTestFinished, args, { env }).ended;
    expect(lastError(ended)).toMatchObject({ status, level: 'error', message: expect.stringMatching(message) });
  });
});
