import { app } from '@azure/functions';
import type { AzureHost } from '../host.ts';
import { registerEvents } from './events.ts';
import { registerRoutes } from './http.ts';
import { registerSweeps } from './sweeps.ts';
import { registerWorkflows } from './workflows.ts';

export function registerFunctions(host: AzureHost): void {
  registerSweeps(host);
  registerWorkflows(host);
  registerEvents(host);
  registerRoutes(host);
  app.hook.appTerminate(() => host.shutDown());
}
