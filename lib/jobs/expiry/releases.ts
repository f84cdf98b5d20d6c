import pMap from 'p-map';
import { type Attempt, attempt } from '../../base/errors.ts';
import { unique } from '../../base/lists.ts';
import { listOf } from '../../base/text.ts';
import { ContentsReader } from '../../helm/contents.ts';
import { isRecord } from '../../helm/release.ts';
import { planUninstall, type Uninstall } from '../../helm/uninstall.ts';
import {
  isSameKind,
  NAMESPACES,
  qualifiedName,
  type Resource,
  SECRETS,
  SERVICE_ACCOUNTS,
  VOLUME_CLAIMS,
} from '../../kube/resources.ts';
import { type Change, deletesIn } from '../../model/change.ts';
import { type Hold, holdBy } from '../../model/hold.ts';
import type { ObserveContext } from '../../model/job.ts';
import { describeRef } from '../../model/object-ref.ts';
import { may, mayDelete, type Permission } from '../../model/permissions.ts';
import { DEFAULT_KINDS } from './default-kinds.ts';
import { exemptionOf } from './guards.ts';
import type { Kinds } from './kinds.ts';
import { type Candidate, lifetimeOf } from './lifetime.ts';
import { readMarkers } from './markers.ts';
import { namespaceBudgetOf, policyFor, usersFor } from './policy.ts';
import type { Settings } from './settings.ts';

/** By the UID of each release that is due, or near enough for its notice. */
export type Uninstalls = ReadonlyMap<string, Attempt<Uninstall>>;

/** What most charts make. The roles cover any other kind once the settings name it. */
const USUAL_KINDS: readonly Resource[] = [
  ...DEFAULT_KINDS.filter((kind) => kind !== NAMESPACES),
  SECRETS,
  SERVICE_ACCOUNTS,
  { apiVersion: 'autoscaling/v2', kind: 'HorizontalPodAutoscaler', plural: 'horizontalpodautoscalers' },
  { apiVersion: 'policy/v1', kind: 'PodDisruptionBudget', plural: 'poddisruptionbudgets' },
  { apiVersion: 'networking.k8s.io/v1', kind: 'NetworkPolicy', plural: 'networkpolicies' },
  { apiVersion: 'rbac.authorization.k8s.io/v1', kind: 'Role', plural: 'roles' },
  { apiVersion: 'rbac.authorization.k8s.io/v1', kind: 'RoleBinding', plural: 'rolebindings' },
];

export function releasePermissions({ rules }: Settings): Permission[] {
  const kinds = [...USUAL_KINDS, ...(rules.some(({ withVolumes }) => withVolumes) ? [VOLUME_CLAIMS] : [])];
  return kinds.flatMap((kind) => [...may(['list'], kind), ...mayDelete(kind)]);
}

/** Opens no record before it must, since a record holds the values of Secrets. */
export async function planUninstalls(
  { cluster, settings, now, namespace }: ObserveContext<Settings>,
  candidates: readonly Candidate[],
  { namedKinds, swept }: Kinds,
): Promise<Uninstalls> {
  const reader = new ContentsReader(cluster);
  const granted = [...USUAL_KINDS, VOLUME_CLAIMS, ...swept.map(({ resource }) => resource)];
  const uninstalls = new Map<string, Attempt<Uninstall>>();
  const plan = async (candidate: Candidate): Promise<void> => {
    const { release } = candidate;
    const term = release && lifetimeOf(candidate, settings);
    if (!release || !term || 'problems' in term || term.at > now + (settings.notice ?? 0)) return;
    const { rule } = term;
    if (exemptionOf(candidate, rule, settings) || (namespace && namespace !== release.metadata.namespace)) return;
    const planning = planUninstall(reader, release, {
      policy: policyFor(rule, namedKinds, settings),
      withVolumes: rule?.withVolumes ?? false,
      skipHooks: rule?.skipHooks ?? false,
      isByRule: rule !== undefined,
      users: usersFor(rule),
      budgets: [namespaceBudgetOf(settings)],
    });
    const finish = (uninstall: Uninstall): Uninstall => {
      if (!('change' in uninstall)) return uninstall;
      const { change, hold, notes } = uninstall;
      return {
        change,
        hold: hold ?? (rule && markerHoldOf(change, settings, Math.max(now, term.at))),
        notes: [...notes, ...rightsNotes(change, granted)],
      };
    };
    uninstalls.set(release.metadata.uid, await attempt(planning.then(finish)));
  };
  await pMap(candidates, plan, { concurrency: 4 });
  return uninstalls;
}

/** A marker beats every rule, so a rule waits for the markers on a release's objects. Those on its records are its own. */
function markerHoldOf(change: Change, settings: Settings, dueAt: number): Hold | undefined {
  for (const { object, judged } of deletesIn(change)) {
    if (!judged || isRecord(judged.metadata)) continue;
    const { deadline, problems } = readMarkers(judged.metadata, settings);
    if (problems[0]) return holdBy('keep', `${describeRef(object)} is kept until this is fixed. ${problems[0]}`);
    if (deadline && deadline.at > dueAt)
      return holdBy('keep', `${describeRef(object)} has not expired, by ${deadline.source}. A marker beats a rule.`);
  }
  return undefined;
}

function rightsNotes(change: Change, granted: readonly Resource[]): string[] {
  const others = deletesIn(change).filter(({ resource }) => !granted.some((kind) => isSameKind(kind, resource)));
  if (others.length === 0) return [];
  const kinds = listOf(unique(others.map(({ resource }) => qualifiedName(resource))));
  return [`To have the roles cover ${kinds}, name that in extraKinds.`];
}
