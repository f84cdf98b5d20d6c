// It outlives this module, which is loaded anew after a file that used the function app.
const worker: { cleanups?: (() => unknown)[] } = globalThis;
const cleanups = (worker.cleanups ??= []);

/**
 * Undoes something before the next file runs in this process. Vitest's own `afterAll` does not run for a file whose
 * tests are all skipped, though the file's top level has.
 */
export function afterFile(cleanup: () => unknown) {
  cleanups.push(cleanup);
}

export async function runCleanups() {
  while (cleanups.length > 0) await cleanups.pop()!();
}
