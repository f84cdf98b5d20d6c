import { app } from '@azure/functions';
import { getClient, input } from 'durable-functions';
import { groupBy } from '../../../base/lists.ts';
import { handleApi, noSuchRoute } from '../../../service/api/handle.ts';
import { ROUTES } from '../../../service/api/routes.ts';
import { DurableEngine } from '../durable-engine.ts';
import type { AzureHost } from '../host.ts';
import { callerOf, fromResponse, toRequest } from '../http.ts';

// Every method reaches us, so that a wrong one gets a 405 that says what to use.
const METHODS = ['GET', 'POST', 'PUT', 'PATCH', 'DELETE'] as const;

export function registerRoutes(host: AzureHost): void {
  // One function for each path, so that a function key can open that path alone.
  for (const [path, routes] of groupBy(ROUTES, (route) => route.path)) {
    app.http(`api-${path.replace('/{id}', '-item')}`, {
      route: path,
      methods: [...METHODS],
      authLevel: 'function',
      extraInputs: [input.durableClient()],
      handler: async (request, context) => {
        const workflows = new DurableEngine(getClient(context));
        const serving = { service: host, workflows, log: context, caller: callerOf(request, process.env) };
        return fromResponse(await handleApi(await toRequest(request), routes, serving));
      },
    });
  }

  // The host tries routes in the order of their functions' names, so this one takes only what no other does.
  app.http('unknown-route', {
    route: '{*path}',
    methods: [...METHODS],
    authLevel: 'function',
    handler: () => fromResponse(noSuchRoute()),
  });
}
