import { groupBy, unique } from '../../base/lists.ts';
import { count } from '../../base/text.ts';
import { commandLine, type Flags } from '../../model/commands.ts';
import { plannedIn, type RunReport } from '../../model/report.ts';

export interface Planned {
  hasConfig: boolean;
  /** The jobs that the command named. */
  jobs: readonly string[];
  /** The flags that choose the same clusters, namespace and store again. */
  flags: Flags;
  /** `--apply` needs a flag that the plan did without. */
  needsContext?: boolean;
}

/** What `--apply` would make of a plan. With no configuration it enforces the jobs that are named, and no others. */
export function planFooter(runs: readonly RunReport[], { hasConfig, jobs, flags, needsContext }: Planned): string[] {
  const planning = runs.filter((run) => plannedIn([run]).length > 0);
  if (planning.length === 0) return [];
  const size = `This is a plan of ${count(plannedIn(planning).length, 'action')}.`;
  if (!hasConfig && jobs.length === 0) {
    const command = commandLine(['sweep', ...unique(planning.map(({ job }) => job)), '--apply'], flags);
    return [`${size} To carry it out, name its jobs: "${command}".`];
  }
  const apply = needsContext ? `Run "${commandLine(['sweep', ...jobs, '--apply'], flags)}"` : 'Add --apply';
  const observing = hasConfig ? planning.filter(({ mode }) => mode !== 'enforce') : [];
  if (observing.length === 0) return [`${size} ${apply} to carry it out.`];
  const enforced = plannedIn(planning).length - plannedIn(observing).length;
  const effect = enforced === 0 ? '--apply would write nothing' : `${apply} to carry out ${enforced}, but not the rest`;
  return [`${size} ${effect}: ${observingIn(observing)}`];
}

/** `expiry only observes on a, b. Set "mode: enforce" there.` */
export function observingIn(runs: readonly Pick<RunReport, 'job' | 'cluster'>[]): string {
  const places = [...groupBy(runs, ({ job }) => job)].map(
    ([job, group]) => `${job} only observes on ${group.map(({ cluster }) => cluster).join(', ')}`,
  );
  return `${places.join('; ')}. Set "mode: enforce" to let it write.`;
}
