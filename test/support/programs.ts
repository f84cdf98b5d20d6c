import { AsyncLocalStorage } from 'node:async_hooks';
import { inject, type TestContext, TestRunner } from 'vitest';
import type { ProgramName } from '../../lib/sandbox/catalog.ts';

/** Among concurrent tests, the one whose code is running. */
export const concurrentTest = new AsyncLocalStorage<TestContext>();

/** For `describe.runIf`, where a whole suite or its hooks need the programs. */
export function has(...names: ProgramName[]) {
  return names.every((name) => inject('programs')[name].file !== undefined);
}

/** The path of a program. Where it cannot be had, the test that asks is skipped. */
export async function need(name: ProgramName) {
  const { file, lack } = inject('programs')[name];
  if (file !== undefined) return file;
  (concurrentTest.getStore() ?? TestRunner.getCurrentTest()?.context)?.skip(`It needs ${name}.`);
  throw new Error(
    `${lack} Outside a test nothing can be skipped, so wrap the suite in describe.runIf(has('${name}')).`,
  );
}
