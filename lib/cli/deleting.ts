import { attempt } from '../base/errors.ts';
import { count } from '../base/text.ts';
import type { Cluster } from '../fleet/config/config.ts';
import { UNMET_VERDICTS } from '../jobs/delete/decide.ts';
import type { Consents } from '../jobs/delete/order.ts';
import { parseObjectQuery } from '../kube/spelling.ts';
import { commandLine } from '../model/commands.ts';
import { describeRef } from '../model/object-ref.ts';
import { type RunReport, wentThrough } from '../model/report.ts';
import { binnedBy, type Wish } from '../operations/delete.ts';
import { costSentence, summarize } from '../report/sweep-summary.ts';
import type { Call } from './command.ts';
import { errorsIn } from './sweeping.ts';
import { targetOf } from './target.ts';
import type { Workspace } from './workspace.ts';

// What "delete" and "sweep --pick" have in common.

export const CONSENT_FLAGS: readonly (readonly [consent: keyof Consents, flag: string])[] = [
  ['inUse', '--in-use'],
  ['withResources', '--with-resources'],
  ['withVolumes', '--with-volumes'],
  ['skipHooks', '--skip-hooks'],
];

export function wishesOf(names: readonly string[], namespace: string | undefined, flags: readonly string[]): Wish[] {
  const consents = Object.fromEntries(
    CONSENT_FLAGS.flatMap(([key, flag]) => (flags.includes(flag) ? [[key, true]] : [])),
  );
  return names.map((name) => ({ query: parseObjectQuery(name, namespace), consents }));
}

/** How to undo a run, and what its disks cost until they are freed. */
export async function aftermathOf(
  workspace: Workspace,
  cluster: Cluster,
  report: RunReport,
  { options, signal }: Call,
): Promise<string[]> {
  const flags = targetOf(options, cluster).caretaker;
  const isUndoable = report.findings.some(
    ({ action, outcome, uncertain }) =>
      action === 'delete' && (outcome === 'done' || outcome === 'terminating' || uncertain),
  );
  const notes = isUndoable
    ? [`To undo it: ${commandLine(['restore', '--apply'], { run: report.runId, ...flags })}`]
    : [];
  const binned = await attempt(binnedBy(workspace, cluster, report, signal));
  if (!binned.ok) return [...notes, `Its disks are in the bin, which could not be read. ${binned.error.message}`];
  if (binned.value.length === 0) return notes;
  const cost = costSentence(summarize([report]).totals.binned, 'is billed meanwhile') || 'It is billed meanwhile';
  const free = commandLine(['delete', ...binned.value.map((name) => `pv/${name}`), '--apply'], flags);
  return [
    ...notes,
    `The bin keeps ${count(binned.value.length, 'disk')} for a restore, and only an enforcing expiry empties it. ${cost}.`,
    `To erase that data now, for good: ${free}`,
  ];
}

/** A person who asks for a delete must be able to tell by the exit status that it did not happen. */
export function shortfallsIn(runs: readonly RunReport[]): string[] {
  return [
    ...errorsIn(runs),
    ...runs.flatMap((run) => {
      const { cluster, status, reason, dryRun, findings } = run;
      if (status === 'skipped') return `Nothing was deleted on ${cluster}. ${reason}`;
      const unmet = findings.filter(({ verdict }) => UNMET_VERDICTS.includes(verdict));
      return [
        ...unmet.map((finding) => `${describeRef(finding.object)} on ${cluster}: ${finding.reason}`),
        ...(dryRun ? [] : refusalsIn(run)),
      ];
    }),
  ];
}

/** For the deletes that a run neither carried out nor planned. */
export function refusalsIn({ cluster, findings }: RunReport): string[] {
  const left = findings.filter((finding) => finding.action && !wentThrough(finding));
  return left.length > 0 ? [`${count(left.length, 'object')} on ${cluster} did not go. The findings say why.`] : [];
}
