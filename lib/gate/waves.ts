import { holdBy } from '../model/hold.ts';
import { describeRef, type ObjectRef } from '../model/object-ref.ts';
import { wentThrough } from '../model/report.ts';
import { type ActionResult, held } from './action-result.ts';
import { type Proposal, settle, type Settled, type Sifted } from './stages.ts';

/**
 * Carries the changes out in waves, so that each comes after those that it waits for, and holds it unless they all went
 * through. Changes that wait for one another go together. Gives every change as it was settled, here or before.
 */
export async function inWaves<T extends Proposal>(
  { passed, settled: before }: Sifted<T>,
  carryOut: (wave: readonly T[]) => Promise<readonly Settled[]>,
): Promise<Settled[]> {
  let settled = [...before];
  for (let open = passed; open.length > 0;) {
    const results = new Map(settled.map(({ finding, result }) => [finding.object.uid, result]));
    const undecided = new Set(open.map(({ finding }) => finding.object.uid));
    const ready = open.filter(({ after }) => !after?.some(({ uid }) => undecided.has(uid)));
    const cycle = ready.length === 0 ? firstCycleIn(open) : undefined;
    const wave = new Set(cycle ?? ready);
    const beforeCycle = cycle?.flatMap(({ after = [] }) => after).filter(({ uid }) => !undecided.has(uid));
    const free: T[] = [];
    for (const change of wave) {
      const blocker = (beforeCycle ?? change.after)?.find(({ uid }) => !wentThrough(results.get(uid) ?? {}));
      if (blocker) settled.push(settle(change, waitingFor(blocker, results.get(blocker.uid))));
      else free.push(change);
    }
    settled = [...settled, ...(await carryOut(free))];
    open = open.filter((change) => !wave.has(change));
  }
  return settled;
}

/** Changes that wait for one another, and for no other of these. Each of those that are given must wait for some other. */
function firstCycleIn<T extends Proposal>(changes: readonly T[]): T[] {
  const byUid = new Map(changes.map((change) => [change.finding.object.uid, change]));
  const awaitedBy = (start: T): T[] => {
    const reached = new Set([start]);
    for (const { after = [] } of reached)
      for (const next of after.flatMap(({ uid }) => byUid.get(uid) ?? [])) reached.add(next);
    return [...reached];
  };
  return changes.map(awaitedBy).reduce((least, each) => (each.length < least.length ? each : least));
}

function waitingFor(blocker: ObjectRef, result: ActionResult | undefined): ActionResult {
  const why = `It waits for ${describeRef(blocker)}, which did not go in this run.`;
  return { ...held(holdBy(result?.heldBy ?? 'guard', why)), reevaluate: result?.reevaluate };
}
