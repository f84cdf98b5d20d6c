import { existsSync } from 'node:fs';
import path from 'node:path';
import { setTimeout as delay } from 'node:timers/promises';
import { describe, test } from 'vitest';
import { SECOND } from '../../lib/base/time.ts';
import { emptyStorage } from '../support/storage.ts';
import { startServe } from '../support/serve.ts';
import { CONFIG, lastError, onNewStore } from '../service/idle-serve.ts';

const azurite = await emptyStorage();

// They run side by side, since each waits for a lock to lapse.
describe.concurrent("serve's lock on the store", () => {
  test.for([
    ['a folder', onNewStore],
    ['Azure Blob', () => ['--config', CONFIG, '--state', azurite.blobUrl]],
  ] as const)('in %s, a restart waits out the lock of a process that was killed', async ([, store], context) => {
    const { expect, onTestFinished } = context;
    const args = store();
    const first = await startServe(onTestFinished, args);
    await first.api('POST', 'pauses', { reason: 'kept' });
    first.child.kill('SIGKILL');
    const second = await startServe(onTestFinished, args);
    expect((await second.api('GET', 'pauses')).body.pauses).toMatchObject([{ reason: 'kept' }]);
  });

  test('a holder that was stopped and replaced exits when it wakes, and leaves the lock alone', async ({
    expect,
    onTestFinished,
  }) => {
    const args = onNewStore();
    const first = await startServe(onTestFinished, args);
    first.child.kill('SIGSTOP');
    const second = await startServe(onTestFinished, args);
    first.child.kill('SIGCONT');
    expect(lastError(await first.ended)).toMatchObject({ status: 1, message: expect.stringContaining('was lost') });
    expect(existsSync(path.join(args.at(-1)!, 'state/serve/lock.lock'))).toBe(true);
    second.child.kill('SIGTERM');
    expect(await second.ended).toMatchObject({ status: 0 });
  });

  test('a holder that was stopped for longer than its lock lasts, and not replaced, goes on', async ({
    expect,
    onTestFinished,
  }) => {
    const { child, api, ended } = await startServe(onTestFinished, onNewStore());
    child.kill('SIGSTOP');
    await delay(12 * SECOND);
    child.kill('SIGCONT');
    await delay(3 * SECOND);
    expect((await api('GET', 'health')).status).toBe(200);
    child.kill('SIGTERM');
    expect(await ended).toMatchObject({ status: 0 });
  });
});
