import pMap from 'p-map';
import { renderPage } from '../report/page/render.ts';
import { sweepPage } from '../report/page/sweep-page.ts';
import type { Swept } from '../run/plans/make.ts';
import type { Progress } from '../run/run.ts';
import { surveyOf } from '../run/survey.ts';
import type { ChosenSweep } from '../run/sweep-choice.ts';
import { runSweep } from '../run/sweep.ts';
import type { Flags } from '../model/commands.ts';
import type { RunReport } from '../model/report.ts';
import type { Call, CommonOptions } from './command.ts';
import { renderMarkdown } from './output/markdown.ts';
import { withProgress } from './output/progress.ts';
import { renderSweep } from './output/sweep.ts';
import { log, print, printJson } from './output/terminal.ts';
import { type Addressed, aimRun, selectionFlags, targetFlags, targetOf } from './target.ts';
import type { Workspace } from './workspace.ts';

// What the commands that run sweeps have in common.

const RUNS_AT_ONCE = 16;

export function sweepAll<Request, Result>(
  requests: readonly Request[],
  run: (request: Request, progress: Progress) => Promise<Result>,
): Promise<Result[]> {
  const totals = { runs: 0, scanned: 0, actions: 0 };
  const progress: Progress = {
    scanned: (objects) => (totals.scanned += objects),
    handled: (actions) => (totals.actions += actions),
  };
  return withProgress(
    () =>
      `Sweeping: ${totals.runs} of ${requests.length} runs, ${totals.scanned} objects read, ${totals.actions} actions`,
    pMap(requests, (request) => run(request, progress).finally(() => totals.runs++), { concurrency: RUNS_AT_ONCE }),
  );
}

export function sweepEach(
  workspace: Workspace,
  sweeps: readonly ChosenSweep[],
  { options: { apply = false, namespace, from }, signal }: Call<{ apply?: boolean; namespace?: string; from?: string }>,
): Promise<Swept[]> {
  const survey = surveyOf(workspace, namespace || from ? [] : workspace.selected, signal);
  const requests = sweeps.map((chosen) => ({
    ...chosen,
    apply,
    namespace,
    survey,
    trigger: workspace.trigger,
    signal,
  }));
  return sweepAll(requests, async (request, progress) => ({
    request,
    result: await runSweep(workspace, { ...request, progress }),
  }));
}

/**
 * Prints the runs, and gives them as they were shown: with the flags that their commands need. `notes` say what the runs
 * saw and what comes next. A comment or a page travels alone, so it carries them too.
 */
export function printRuns(
  reports: readonly RunReport[],
  notes: readonly string[],
  options: CommonOptions & { from?: string; all?: boolean; namespace?: string },
  { selected }: { selected: readonly Addressed[] },
): RunReport[] {
  const { output, from, all, namespace } = options;
  const clusterOf = (name: string): Addressed => selected.find((cluster) => cluster.name === name) ?? { name };
  const runs = reports.map((run) => (from ? run : aimRun(run, targetOf(options, clusterOf(run.cluster)))));
  const flags = { namespace, ...selectionFlags(options, selected) };
  const flagsFor = (name: string): Flags => targetOf(options, clusterOf(name)).caretaker;
  if (output === 'json') printJson({ runs });
  else if (output === 'markdown') print(renderMarkdown(runs, notes).join('\n'));
  else if (output === 'html')
    print(renderPage(sweepPage(runs, { notes, flags: from ? undefined : targetFlags(options) })).trimEnd());
  else if (runs.length > 0) print(renderSweep(runs, { all, ...(!from && { flags, flagsFor }) }).join('\n'));
  for (const note of notes) log.info(note);
  return runs;
}

export function errorsIn(runs: readonly RunReport[]): string[] {
  return runs.flatMap(({ job, cluster, errors }) => errors.map((error) => `${job} on ${cluster}: ${error}`));
}
