import { createInterface } from 'node:readline';
import checkbox from '@inquirer/checkbox';
import pMap from 'p-map';
import { groupBy } from '../base/lists.ts';
import { count, printable } from '../base/text.ts';
import type { Cluster } from '../fleet/config/config.ts';
import { expiry } from '../jobs/expiry/index.ts';
import { unused } from '../jobs/unused/index.ts';
import { wordsFor } from '../model/commands.ts';
import { amountOf, byCost, formatCost } from '../model/cost/money.ts';
import type { AdvisedDelete } from '../model/finding.ts';
import { describeRef, type ObjectRef } from '../model/object-ref.ts';
import { plannedIn, type ReportedFinding, type RunReport } from '../model/report.ts';
import { type ClusterOrder, placeOrder, runOrder, type Wish } from '../operations/delete.ts';
import { chooseSweeps } from '../run/sweep-choice.ts';
import type { SweepResult } from '../run/sweep.ts';
import type { Call } from './command.ts';
import { aftermathOf, refusalsIn, shortfallsIn, wishesOf } from './deleting.ts';
import { log, print } from './output/terminal.ts';
import { errorsIn, printRuns, sweepAll, sweepEach } from './sweeping.ts';
import { announceStore, pruneStore, type Workspace } from './workspace.ts';

interface Pick {
  cluster: string;
  job: string;
  finding: ReportedFinding;
}

interface Previewed {
  order: ClusterOrder;
  preview: SweepResult;
}

const NOTHING_DELETED = 'Nothing was deleted.';
/** The prompt, the reason of the finding under the cursor, and the keys. */
const OTHER_LINES = 9;

/** Lets a person tick findings, previews their deletes, and carries those out once agreed. Gives what went wrong. */
export async function pickAndDelete(workspace: Workspace, runs: readonly RunReport[], call: Call): Promise<string[]> {
  const { options, signal } = call;
  const { trigger, selected } = workspace;
  const byCluster = groupBy(await tick(runs, signal), ({ cluster }) => cluster);
  const picksOn = ({ name }: Cluster): Pick[] => byCluster.get(name) ?? [];
  const clusters = selected.filter(({ name }) => byCluster.has(name));
  const orders = await pMap(
    clusters,
    (cluster) => placeOrder(workspace, cluster, picksOn(cluster).flatMap(wishesFor), signal),
    { concurrency: 8 },
  );
  const previews = await sweepAll(orders, async (order, progress): Promise<Previewed> => ({
    order,
    preview: await runOrder(workspace, order, { apply: false, trigger, signal, progress }),
  }));
  if (previews.length > 0) print('');
  const shown = printRuns(
    previews.map(({ preview }) => preview.report),
    [],
    options,
    workspace,
  );
  const planned = plannedIn(shown).length;
  const unplanned = [...shortfallsIn(shown), ...shown.flatMap(refusalsIn)];
  if (planned === 0 || !(await agrees(`Delete the ${count(planned, 'object')} planned above?`, signal))) {
    log.info(NOTHING_DELETED);
    return planned === 0 ? unplanned : errorsIn(shown);
  }

  // A person may have thought for an hour, in which an idle workload was scaled up or a dead install came back.
  const sweeps = clusters.flatMap((cluster) =>
    chooseSweeps(
      [cluster],
      picksOn(cluster).map(({ job }) => job),
    ),
  );
  const latest = (await sweepEach(workspace, sweeps, call)).map(({ result }) => result.report);
  const rechecked = previews.map((each) => withoutLapsed(each, picksOn(each.order.cluster), latest));
  const lapsed = rechecked.flatMap((each) => each.lapsed);
  announceStore(workspace.store);
  const done = await sweepAll(
    rechecked.filter(({ order }) => order.items.length > 0),
    async ({ order, preview }, progress) => {
      const { report } = await runOrder(workspace, order, { apply: true, preview, trigger, signal, progress });
      return { report, notes: await aftermathOf(workspace, order.cluster, report, call) };
    },
  );
  await pruneStore(workspace);
  const notes = done.flatMap((each) => each.notes);
  return [
    ...unplanned,
    ...(lapsed.length > 0 ? [...errorsIn(latest), ...lapsed] : []),
    ...shortfallsIn(
      printRuns(
        done.map(({ report }) => report),
        notes,
        options,
        workspace,
      ),
    ),
  ];
}

/** Narrows an order to the planned deletes whose ticked finding still stands, and says which others have lapsed. */
function withoutLapsed(
  { order, preview }: Previewed,
  picks: readonly Pick[],
  latest: readonly RunReport[],
): Previewed & { lapsed: string[] } {
  const { name } = order.cluster;
  const ticked = new Set(picks.map(({ job, finding }) => claimOf(job, finding)));
  const advised = latest
    .filter(({ cluster }) => cluster === name)
    .flatMap(({ job, findings }) =>
      findings.filter((finding) => ticked.has(claimOf(job, finding))).flatMap((finding) => deletesFor(job, finding)),
    );
  const calledFor = new Set(advised.flatMap(({ objects }) => objects.map(keyOf)));
  const planned = plannedIn([preview.report]).map(({ object }) => object);
  const going = new Set(planned.map(keyOf).filter((key) => calledFor.has(key)));
  return {
    order: { ...order, items: order.items.filter(({ object }) => going.has(keyOf(object))) },
    preview,
    lapsed: planned
      .filter((object) => !going.has(keyOf(object)))
      .map(
        (object) => `${describeRef(object)} on ${name} was skipped, since a second sweep did not repeat its finding.`,
      ),
  };
}

/** Another job's finding on the same object, or another verdict, is not what the person ticked. */
function claimOf(job: string, { verdict, object }: ReportedFinding): string {
  return `${job} ${verdict} ${keyOf(object)}`;
}

function keyOf(object: ObjectRef): string {
  return wordsFor(object).join(' ');
}

async function tick(runs: readonly RunReport[], signal: AbortSignal): Promise<Pick[]> {
  const isFleet = runs.some(({ cluster }) => cluster !== runs[0]?.cluster);
  const choices = runs
    .flatMap(({ cluster, job, findings }) => findings.map((finding) => ({ cluster, job, finding })))
    .filter((pick) => wishesFor(pick).length > 0)
    .toSorted((a, b) => byCost(a.finding, b.finding))
    .map(({ cluster, job, finding }) => {
      const cost = formatCost(amountOf(finding));
      const facts = [finding.verdict, isFleet && `on ${cluster}`, cost && `${cost} a month`].filter(Boolean);
      const name = printable(`${describeRef(finding.object)} (${facts.join(', ')})`);
      return { name, description: printable(finding.reason), value: { cluster, job, finding } };
    });
  if (choices.length === 0) {
    log.info('No finding is one that a delete would settle.');
    return [];
  }
  const prompt = {
    message: 'Tick what to delete. You will see a preview first.',
    choices,
    loop: false,
    pageSize: Math.max(5, (process.stdout.rows || 24) - OTHER_LINES),
    theme: { style: { renderSelectedChoices: (ticked: readonly unknown[]) => count(ticked.length, 'finding') } },
  };
  return checkbox<Pick>(prompt, { signal }).catch((error: unknown) => {
    // Ctrl-C at the list is an answer, and no failure.
    if (error instanceof Error && error.name === 'ExitPromptError') return [];
    signal.throwIfAborted();
    throw error;
  });
}

/**
 * What ticking a finding deletes: the object that its job would delete, or else all that its advice names, so that a tick
 * and a paste do the same. The other jobs repair things, or collect where no person should by hand.
 */
function deletesFor(job: string, { object, action, advisedDeletes = [] }: ReportedFinding): AdvisedDelete[] {
  if (job !== expiry.name && job !== unused.name) return [];
  return action === 'delete' ? [{ objects: [object], flags: [] }] : advisedDeletes;
}

function wishesFor({ job, finding }: Pick): Wish[] {
  return deletesFor(job, finding).flatMap(({ objects, flags }) =>
    objects.flatMap((each) =>
      wishesOf(wordsFor(each).slice(0, 1), each.namespace, flags).map((wish) => ({ ...wish, uid: each.uid })),
    ),
  );
}

/** Ctrl-C and Ctrl-D close the line, which is a no. */
async function agrees(question: string, signal: AbortSignal): Promise<boolean> {
  const terminal = createInterface({ input: process.stdin, output: process.stdout, signal });
  const answer = await new Promise<string>((resolve) => {
    terminal.once('close', () => resolve('')).question(`\n${question} [y/N] `, resolve);
  });
  terminal.close();
  return /^y(es)?$/i.test(answer.trim());
}
