import { app } from '@azure/functions';
import { getClient, input } from 'durable-functions';
import { count } from '../../../base/text.ts';
import { SWEEP_JOBS, type SweepJob } from '../../../jobs/index.ts';
import { onTimer } from '../../../service/ticks.ts';
import { onMessage } from '../../../service/worker.ts';
import { startAskedFor } from '../../../service/workflows/instances.ts';
import { DurableEngine } from '../durable-engine.ts';
import type { AzureHost } from '../host.ts';
import { parseMessage, queueOf } from '../queue.ts';

export function registerSweeps(host: AzureHost): void {
  for (const job of SWEEP_JOBS) {
    app.timer(`${job.name}-timer`, {
      schedule: cronOf(job),
      // Each timer scales by itself, and one that starts late waits a whole period unless it is monitored.
      useMonitor: job.sweep.schedule.everyMinutes > 1,
      handler: async (_timer, context) => {
        const queued = await host.invoke(context, (invocation) => onTimer(invocation, job), { discovers: true });
        context.info(`${job.name}: queued ${count(queued, 'cluster')}.`);
      },
    });

    app.storageQueue(`${job.name}-worker`, {
      queueName: queueOf(job),
      connection: 'AzureWebJobsStorage',
      extraInputs: job.workflow ? [input.durableClient()] : [],
      handler: (body, context) =>
        host.invoke(context, async (invocation) => {
          const result = await onMessage(invocation, job, parseMessage(job, body));
          if (result?.start.length) await startAskedFor(invocation, new DurableEngine(getClient(context)), result);
        }),
    });
  }
}

function cronOf(job: SweepJob): string {
  const { everyMinutes } = job.sweep.schedule;
  // A step must lie within its field's range, so an hour has none.
  return everyMinutes === 60 ? '0 0 * * * *' : `0 */${everyMinutes} * * * *`;
}
