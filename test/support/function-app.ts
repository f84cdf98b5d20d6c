import { AzureHost } from '../../lib/hosts/azure/host.ts';
import { loadFunctionApp } from './functions-host.ts';

/** The function app's sources, with these settings, for one test file. Await it at the top level. */
export function loadSourceApp(settings: NodeJS.ProcessEnv = {}) {
  Object.assign(process.env, settings);
  return loadFunctionApp(async () => {
    // The SDK looks for the host's worker, so it loads only once that is there.
    const { registerFunctions } = await import('../../lib/hosts/azure/functions/register.ts');
    registerFunctions(new AzureHost(process.env));
  });
}
