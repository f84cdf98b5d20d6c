import { HOUR, isoTime, MINUTE } from '../../lib/base/time.ts';
import { STACKS, UPDATES, updateSchema } from '../../lib/jobs/pulumi-updates/pulumi.ts';
import { EVENTS, type ObjectKey, PODS, STATEFUL_SETS } from '../../lib/kube/resources.ts';
import type { Planter } from '../../lib/sandbox/admin.ts';
import { Kubelet } from '../../lib/sandbox/kubelet.ts';
import type { PodLogs } from '../../lib/sandbox/pod-logs.ts';
import { PulumiRun } from '../../lib/sandbox/pulumi-run.ts';
import { afterFile } from './after-file.ts';
import type { Bed } from './bed.ts';

/** In every planted log. It must never be found anywhere else. */
export const LOG_CANARY = 'canary-from-a-log';

/** What `stateOf` gives for an Update that a watch has stopped. */
export const STOPPED = 'Failed:IdleTimeout Complete';

export const ago = (duration: number) => Date.now() - duration;

/** A patch for an Update or a Stack. */
export const withTimeout = (value: string) => ({ metadata: { annotations: { 'caretaker/idle-timeout': value } } });

/** Plants runs in a cluster, or in a set of manifests. */
export function runsOn(admin: Planter, kubelet: PodLogs) {
  const queued = (name: string) => PulumiRun.queue(admin, kubelet, { namespace: 'default', name });

  /** The server stamps a write with its own time, and ignores an edit of that time unless the manager changes too. */
  async function backdate(update: ObjectKey, time: number) {
    const { metadata } = (await admin.get(UPDATES, update))!;
    const managedFields = [metadata.managedFields]
      .flat()
      .map((entry) => Object.assign({}, entry, { manager: 'operator', time: isoTime(time) }));
    await admin.patch(UPDATES, update, { metadata: { managedFields } });
  }

  /** An Update that began at `since`, and has no pod. A second sweep, 2 min or more after a first, aborts it. */
  async function stranded(name: string, since = Date.now() - HOUR) {
    const run = await queued(name);
    await run.begin(since);
    await backdate(run.update, since);
    return run;
  }

  /** An Update that began at `since`, said one thing then, and has been silent since. */
  async function running(name: string, since = Date.now() - MINUTE) {
    const run = await stranded(name, since);
    await run.startPod(since - MINUTE);
    run.log('pulumi', `Updating (prod): ${LOG_CANARY}`, since);
    return run;
  }

  return { queued, stranded, running };
}

/** Stand-ins for the operator and a kubelet, on a bed that has `PULUMI_CRDS`. Await it at the top level. */
export async function startPulumi(bed: Bed) {
  const { admin } = bed;
  const kubelet = await Kubelet.start(admin, bed.plane.tls);
  afterFile(() => kubelet.close());

  const { queued, stranded, running } = runsOn(admin, kubelet);
  return {
    kubelet,
    queued,
    stranded,
    running,
    /** One stranded Update, `default/lost-1`, and one that is running and has a log, `default/busy-1`. */
    plant: async () => ({ stranded: await stranded('lost'), running: await running('busy') }),
    clear: () => bed.clear(UPDATES, STACKS, PODS, STATEFUL_SETS, EVENTS),
    /** The conditions that are true, a failure with its reason: `Failed:IdleTimeout Complete`. */
    stateOf: async ({ update }: Pick<PulumiRun, 'update'>) => {
      const { conditions } = (await admin.reader.get(UPDATES, update, updateSchema))!.status;
      const holding = conditions.filter(({ status }) => status === 'True');
      return holding.map(({ type, reason }) => (type === 'Failed' ? `Failed:${reason}` : type)).join(' ');
    },
    /** The writes that the caretaker has sent: `DELETE pods/web-workspace-0`. */
    writes: () => bed.proxy.writes().map(({ method, path }) => `${method} ${path.split('/namespaces/default/')[1]}`),
  };
}
