import { app } from 'durable-functions';
import { count } from '../../../base/text.ts';
import { advance } from '../../../service/workflows/advance.ts';
import { envelopeSchema } from '../../../service/workflows/envelope.ts';
import { DurableEngine } from '../durable-engine.ts';
import type { AzureHost } from '../host.ts';
import { ACTIVITY, orchestrate, ORCHESTRATOR } from '../orchestration.ts';

export function registerWorkflows(host: AzureHost): void {
  app.orchestration(ORCHESTRATOR, orchestrate);

  app.activity(ACTIVITY, {
    handler: (input: unknown, context) =>
      host.invoke(context, (invocation) => advance(invocation, envelopeSchema.parse(input))),
  });

  app.client.timer('long-work-purge', {
    schedule: '0 17 * * * *',
    useMonitor: true,
    handler: async (_timer, client, context) => {
      context.info(`Purged ${count(await new DurableEngine(client).purge(Date.now()), 'finished instance')}.`);
    },
  });
}
