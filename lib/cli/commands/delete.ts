import { count } from '../../base/text.ts';
import type { Consents } from '../../jobs/delete/order.ts';
import { commandLine } from '../../model/commands.ts';
import { plannedIn } from '../../model/report.ts';
import { placeOrder, runOrder } from '../../operations/delete.ts';
import type { Call, ExitStatus } from '../command.ts';
import { aftermathOf, CONSENT_FLAGS, shortfallsIn, wishesOf } from '../deleting.ts';
import { exitWith } from '../exit.ts';
import { withProgress } from '../output/progress.ts';
import { printRuns } from '../sweeping.ts';
import { targetOf } from '../target.ts';
import { announceStore, namespaceOfContext, onlyCluster, openWorkspace, pruneStore } from '../workspace.ts';

interface Options extends Consents {
  namespace?: string;
  apply?: boolean;
}

export async function deleteObjects(call: Call<Options>): Promise<ExitStatus> {
  const { args, options, signal } = call;
  const { apply = false } = options;
  const workspace = await openWorkspace(options);
  const cluster = onlyCluster(workspace);
  const namespace = options.namespace ?? (await namespaceOfContext(cluster)) ?? 'default';
  const switches = CONSENT_FLAGS.flatMap(([consent, flag]) => (options[consent] ? flag : []));
  const order = await placeOrder(workspace, cluster, wishesOf(args, namespace, switches), signal);
  if (apply) announceStore(workspace.store);

  const { report } = await withProgress(
    () => `${apply ? 'Deleting' : 'Looking at'} ${count(order.items.length, 'object')}`,
    runOrder(workspace, order, { apply, trigger: workspace.trigger, signal }),
  );
  if (apply) await pruneStore(workspace);

  // The context's namespace may be another by the time that the command is pasted.
  const scope = order.items.some(({ object }) => object.namespace) ? ['-n', namespace] : [];
  const command = commandLine(
    ['delete', ...args, ...scope, ...switches, '--apply'],
    targetOf(options, cluster).caretaker,
  );
  const footer = plannedIn([report]).length > 0 ? [`This is a preview. To carry it out: ${command}`] : [];
  const notes = apply ? await aftermathOf(workspace, cluster, report, call) : footer;
  return exitWith(shortfallsIn(printRuns([report], notes, options, workspace)));
}
