import { vi } from 'vitest';
import { afterFile } from './after-file.ts';
import { loadFunctionApp } from './functions-host.ts';

/** The function app's sources, with these settings, for one test file. Await it at the top level. */
export function loadSourceApp(settings: NodeJS.ProcessEnv = {}) {
  Object.assign(process.env, settings);
  // The app registers its functions as it loads, so the next file must load it anew.
  afterFile(() => void vi.resetModules());
  return loadFunctionApp(() => import('../../lib/hosts/azure/index.ts'));
}
