import { attempt, CaretakerError } from '../base/errors.ts';
import { unique } from '../base/lists.ts';
import { MINUTE, withDeadline } from '../base/time.ts';
import type { ActionResult } from '../gate/action-result.ts';
import { WritePath } from '../gate/write-path.ts';
import { Skip } from '../model/job.ts';
import { RBAC_JOB } from '../model/named.ts';
import { withRightsHint } from '../kube/errors.ts';
import type { Reader } from '../kube/reader.ts';
import { NAMESPACES, type ObjectKey, type Resource, SERVICE_ACCOUNTS } from '../kube/resources.ts';
import type { ClusterWriter } from '../kube/writer.ts';
import type { Outcome, Trigger } from '../store/journal.ts';
import { newRunId } from '../store/run-id.ts';
import type { Caretaker } from '../fleet/caretaker.ts';
import type { Cluster } from '../fleet/config/config.ts';
import { readersFor } from '../run/run.ts';
import { changesBetween, rbacResource, readRoles, type RoleChange } from './role-changes.ts';
import { type RbacManifest, rolesFor, type Subject } from './roles.ts';

export interface RoleSyncRequest {
  cluster: Cluster;
  subject: Subject | undefined;
  apply: boolean;
  trigger: Trigger;
  signal: AbortSignal;
}

export interface RoleSync {
  cluster: string;
  /** `skipped` is a cluster that is stopped. */
  status: 'unchanged' | 'differs' | 'applied' | 'skipped' | 'failed';
  changes: (Pick<RoleChange, 'action' | 'object' | 'added' | 'removed'> & { outcome: Outcome })[];
  warnings: string[];
  errors: string[];
}

// The usual advice, to grant our own roles, would not help whoever is trying to.
const SIGN_IN = 'Sign in as an administrator of the cluster.';
const DEADLINE = { limit: 2 * MINUTE, message: 'The roles were not done in 2m. Check the route to the cluster.' };

/** Compares one cluster's roles with what its modes need, and makes them so if asked. A failure is in the result. */
export async function syncRoles(caretaker: Caretaker, request: RoleSyncRequest): Promise<RoleSync> {
  const result: RoleSync = {
    cluster: request.cluster.name,
    status: 'unchanged',
    changes: [],
    warnings: [],
    errors: [],
  };
  try {
    await withDeadline({ ...DEADLINE, parents: [request.signal] }, (signal) =>
      sync(caretaker, { ...request, signal }, result),
    );
  } catch (error) {
    if (!(error instanceof CaretakerError)) throw error;
    if (error instanceof Skip) return { ...result, status: 'skipped', warnings: [error.message] };
    result.errors.push(withRightsHint(error, SIGN_IN).message);
  }
  if (result.errors.length > 0) return { ...result, status: 'failed' };
  return result.changes.length === 0 ? result : { ...result, status: request.apply ? 'applied' : 'differs' };
}

async function sync(caretaker: Caretaker, request: RoleSyncRequest, result: RoleSync): Promise<void> {
  const { cluster, subject, apply, trigger, signal } = request;
  const { store, clock, configHash, connections } = caretaker;
  const { cluster: reader } = await readersFor(caretaker, cluster, signal);
  const { manifests, warnings } = await rolesFor(caretaker, cluster, subject, signal);
  result.warnings.push(...warnings, ...(await absenceWarnings(reader, manifests, request)));
  const connection = await connections.to(cluster);
  const origin = {
    runId: newRunId(clock()),
    cluster: cluster.name,
    job: RBAC_JOB,
    trigger,
    configHash,
    dryRun: !apply,
  };
  const path = new WritePath({ ...origin, connection, reader, store, clock, signal });

  // One at a time, and removals last, so that a role exists before its binding and nothing needed is ever missing.
  for (const change of changesBetween(await readRoles(reader), manifests)) {
    const { action, object, added, removed } = change;
    const isHeld = action === 'remove' && result.errors.length > 0;
    const { outcome, why }: ActionResult =
      apply && !isHeld ? await write(path, change) : { outcome: isHeld ? 'held' : 'planned' };
    result.changes.push({ action, object, added, removed, outcome });
    if (why) result.errors.push(why);
  }
  result.errors.push(...path.errors);
}

/** The server takes a binding to an account that does not exist, so a slip in its name would lock the caretaker out unseen. */
async function absenceWarnings(
  reader: Reader,
  manifests: readonly RbacManifest[],
  { cluster, subject }: RoleSyncRequest,
): Promise<string[]> {
  const warnings: string[] = [];
  const isAbsent = async (resource: Resource, key: ObjectKey): Promise<boolean> => {
    const found = await attempt(reader.getMetadata(resource, key));
    return found.ok && !found.value;
  };
  if (subject?.kind === 'ServiceAccount' && (await isAbsent(SERVICE_ACCOUNTS, subject)))
    warnings.push(
      `${cluster.name} has no service account ${subject.namespace}/${subject.name}, so nobody has these roles until it is made. Check --service-account.`,
    );
  for (const name of unique(manifests.flatMap(({ metadata }) => metadata.namespace ?? [])))
    if (await isAbsent(NAMESPACES, { name }))
      warnings.push(`${cluster.name} has no namespace ${name} for its Role. Create it, or correct the configuration.`);
  return warnings;
}

async function write(path: WritePath, change: RoleChange): Promise<ActionResult> {
  const batch = path.nextBatch();
  const { action, object, added, removed } = change;
  const reason = `The configured modes need ${added.length} more and ${removed.length} fewer permissions or subjects.`;
  const entry = { id: batch.idOf(0), object, verdict: 'outdated', reason, action, writes: [{ verb: action, object }] };
  const [result] = await path.write(batch, [
    {
      entry,
      halt: () => Promise.resolve(undefined),
      send: (writer) => send(writer, change).catch(askForAnAdministrator),
    },
  ]);
  return result ?? { outcome: 'failed' };
}

function askForAnAdministrator(error: unknown): never {
  throw error instanceof CaretakerError ? withRightsHint(error, SIGN_IN) : error;
}

async function send(writer: ClusterWriter, change: RoleChange): Promise<ActionResult> {
  const resource = rbacResource(change.object.kind);
  if (change.action === 'create') {
    await writer.create(resource, change.object, change.wanted);
    return { outcome: 'done' };
  }
  const { uid, resourceVersion } = change.live.metadata;
  if (change.action === 'update') {
    const body = { ...change.wanted, metadata: { uid, resourceVersion } };
    await writer.patch(resource, change.object, { type: 'merge', body });
  } else {
    const preconditions = { uid, resourceVersion };
    await writer.delete(resource, change.object, { preconditions, propagationPolicy: 'Background' });
  }
  return { outcome: 'done' };
}
