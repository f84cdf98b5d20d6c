import { writeFile } from 'node:fs/promises';
import path from 'node:path';
import { commandLine, type Flags } from '../../model/commands.ts';
import { selectionFlags } from '../target.ts';
import { isOpenEnded } from '../../fleet/selection.ts';
import { findJob, SWEEP_JOBS } from '../../jobs/index.ts';
import { makePlan, type Swept } from '../../run/plans/make.ts';
import { actionsIn, encodePlan, type Plan } from '../../run/plans/plan.ts';
import { chooseSweeps, observingWarnings } from '../../run/sweep-choice.ts';
import { UsageError } from '../../base/errors.ts';
import { cannot } from '../../base/files.ts';
import { count } from '../../base/text.ts';
import { isoTime } from '../../base/time.ts';
import { parseAt } from '../at.ts';
import { type Call, EXIT, type ExitStatus } from '../command.ts';
import { exitWith } from '../exit.ts';
import { openManifests } from '../offline.ts';
import { limitHeapGrowth } from '../heap.ts';
import { observingIn, planFooter } from '../output/plan-footer.ts';
import { log } from '../output/terminal.ts';
import { errorsIn, printRuns, sweepEach } from '../sweeping.ts';
import { announceStore, needsContext, openWorkspace, pruneStore, type Workspace } from '../workspace.ts';

interface SweepOptions {
  apply?: boolean;
  pick?: boolean;
  out?: string;
  at?: string;
  from?: string;
  namespace?: string;
}

export async function sweep(call: Call<SweepOptions>): Promise<ExitStatus> {
  const { args, options } = call;
  const { apply = false, out, namespace } = options;
  if (options.pick) requireTerminal(options);
  const { workspace, caveats } = await open(call);
  if (options.pick && workspace.onlyPlans) throw needsContext();
  const sweeps = chooseSweeps(workspace.selected, args);
  if (sweeps.length === 0) log.warn('There is nothing to sweep: the configuration has no cluster with a job on.');
  limitHeapGrowth('moderate');
  if (apply) announceStore(workspace.store);

  const swept = await sweepEach(workspace, sweeps, call);
  const runs = swept.map(({ result }) => result.report);
  if (options.pick) {
    // The list may be short of what a failed read hid, so that is said before anything is ticked.
    const status = exitWith(errorsIn(runs));
    const { pickAndDelete } = await import('../pick.ts');
    return exitWith(await pickAndDelete(workspace, runs, call)) || status;
  }
  if (apply) await pruneStore(workspace);
  const flags = selectionFlags(options, workspace.selected);
  const saved = out ? await savePlan(workspace, swept, out, flags) : undefined;
  const canApply = !apply && caveats.length === 0;
  const planned = { hasConfig: Boolean(options.config), jobs: args, needsContext: workspace.onlyPlans };
  const footer = canApply ? planFooter(runs, { ...planned, flags: { namespace, ...flags } }) : [];
  const shown = printRuns(runs, [...caveats, ...(saved?.notes ?? footer)], options, workspace);

  if (apply) for (const warning of observingWarnings(sweeps)) log.warn(warning);
  const status = exitWith([...errorsIn(shown), ...(saved?.errors ?? [])]);
  // Discovery has said why it failed. The fleet that was swept may not be the whole one.
  const isWholeChoice = options.cluster && !isOpenEnded(workspace.clusters, options);
  return workspace.discoveryProblem && !isWholeChoice ? EXIT.failed : status;
}

function requireTerminal({ output }: Call['options']): void {
  if (output !== 'table') throw new UsageError(`--pick has no use for -o ${output}. Leave one of them out.`);
  if (!process.stdin.isTTY || !process.stdout.isTTY)
    throw new UsageError('--pick needs a terminal. In a script, name the objects to "caretaker delete".');
}

/** The caveats say how the workspace differs from the fleet as it is now. */
async function open({ args, options }: Call<SweepOptions>): Promise<{ workspace: Workspace; caveats: string[] }> {
  for (const name of args) findJob(SWEEP_JOBS, name);
  const writing = options.apply ? '--apply' : options.out && `--out ${options.out}`;
  if (writing && !options.config && args.length === 0)
    throw new UsageError(
      `With no --config, ${writing} needs the jobs to enforce, as in "caretaker sweep expiry ${writing}".`,
    );

  const at = parseAt(options.at);
  const caveats = at === undefined ? [] : [`This is a plan as of ${isoTime(at)}, if nothing changes until then.`];
  if (options.from) {
    const workspace = await openManifests(options.from, options);
    return { workspace, caveats: [workspace.caveat, ...caveats] };
  }
  const workspace = await openWorkspace(options, writing ? args : []);
  return {
    workspace: at === undefined ? workspace : { ...workspace, clock: () => at, clocksFrom: Date.now() },
    caveats,
  };
}

async function savePlan(
  workspace: Workspace,
  swept: readonly Swept[],
  file: string,
  flags: Flags,
): Promise<{ notes: string[]; errors: string[] }> {
  const { plan, errors } = await makePlan(workspace, swept);
  await writeFile(file, encodePlan(plan)).catch(cannot('write', file));
  return { notes: notesOn(plan, file, flags), errors };
}

function notesOn(plan: Plan, file: string, flags: Flags): string[] {
  const actions = actionsIn(plan);
  const backlog = actions.filter(({ overBudget }) => overBudget).length;
  const observing = plan.clusters.flatMap(({ name, jobs }) =>
    jobs.filter((job) => job.mode !== 'enforce' && job.actions.length > 0).map(({ job }) => ({ job, cluster: name })),
  );
  return [
    `Saved ${count(actions.length, 'action')} in ${file}. "${commandLine(['apply', path.resolve(file)], flags)}" takes it for a day, with the same configuration.`,
    backlog > 0 && `${backlog} of them can go only with --over-budget.`,
    observing.length > 0 && `It will write nothing where ${observingIn(observing)}`,
  ].filter((note) => note !== false);
}
