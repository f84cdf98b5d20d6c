import { app } from '@azure/functions';
import { onEvent } from '../events.ts';
import type { AzureHost } from '../host.ts';

export function registerEvents(host: AzureHost): void {
  app.eventGrid('cluster-events', {
    handler: (event, context) => host.invoke(context, (invocation) => onEvent(invocation, event), { discovers: true }),
  });
}
