const cleanups: (() => unknown)[] = [];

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
