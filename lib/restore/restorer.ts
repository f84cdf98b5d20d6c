import pMap from 'p-map';
import { attempt, messageOf } from '../base/errors.ts';
import { chunk, groupBy } from '../base/lists.ts';
import { AccessReviewer } from '../kube/access.ts';
import { ApiReader } from '../kube/api-reader.ts';
import type { Reader } from '../kube/reader.ts';
import { CRDS, isSameKind, VOLUMES } from '../kube/resources.ts';
import type { ClusterWriter } from '../kube/writer.ts';
import { mayHaveHappened } from '../store/journal.ts';
import { clockProblem } from '../model/clock-skew.ts';
import { type ActionResult, heldByFault } from '../gate/action-result.ts';
import { reportedResult } from '../gate/gate-result.ts';
import { type Operation, unrecorded, WritePath, type Writing } from '../gate/write-path.ts';
import { describeRef, refOf } from '../model/object-ref.ts';
import type { ReportedFinding } from '../model/report.ts';
import { type Item, SavedObjects } from './catalog.ts';
import type { Clients } from './clients.ts';
import { Examiner, type ExamineOptions, type Existing } from './examine.ts';
import { FinishedPods } from './finished-pods.ts';
import { Grace } from './grace.ts';
import { makersAmong, precedesOwners } from './makers.ts';
import { governs, orderRestore } from './order.ts';
import { awaitEffect } from './readiness.ts';
import { adopt, awaitsAdoption, recreate, type Recreation } from './recreate.ts';
import { Releases } from './releases.ts';
import { PatchRights } from './rights.ts';
import { type Skip, skipsAmong } from './skips.ts';

/** The name that restores go by in the journal. */
export const RESTORE_JOB = 'restore';

const BATCH_SIZE = 200;
const CONCURRENCY = { concurrency: 16 };
const WHOLE = 'Its backup is whole.';

export interface RestoreRun extends Writing, ExamineOptions {
  clusterId: string | undefined;
  /** Called with the number of objects that have just been dealt with. */
  onProgress?: (objects: number) => void;
}

type Prospect = Recreation | Existing | Skip | ActionResult;

/** An object that is back, and waits for its owners. */
interface Adoption {
  item: Item;
  uid: string;
  finding: ReportedFinding;
}

/** Brings items back. It destroys nothing, so neither a mode nor a pause stops it, but it is journalled like the gate. */
export class Restorer {
  readonly findings: ReportedFinding[] = [];
  private readonly faults = new Set<string>();
  private readonly path: WritePath;
  private readonly examiner: Examiner;
  private readonly reviewer: AccessReviewer;
  private readonly rights: PatchRights;
  private readonly releases: Releases;
  private readonly grace: Grace;
  private readonly saved: SavedObjects;
  private readonly skips: ReadonlyMap<Item, Skip>;
  private readonly waves: readonly Item[][];
  /** The UIDs of the items that own others which come back before them. */
  private readonly adopters: (string | undefined)[];
  private adoptions: Adoption[] = [];
  private reader: Reader;

  constructor(
    private readonly run: RestoreRun,
    items: readonly Item[],
  ) {
    const makers = makersAmong(items);
    this.skips = skipsAmong(items);
    const wanted = items.filter((item) => !this.skips.has(item));
    this.waves = orderRestore(wanted, makers);
    const owners = new Set<string | undefined>(
      wanted.filter(precedesOwners).flatMap((item) => item.owners.map(({ uid }) => uid)),
    );
    this.adopters = items.map(({ object }) => object.uid).filter((uid) => owners.has(uid));
    this.path = new WritePath(run);
    this.examiner = new Examiner(run.reader, makers, run);
    this.reviewer = new AccessReviewer(run.connection, run.signal);
    this.rights = new PatchRights(this.reviewer);
    this.grace = new Grace(
      run,
      { name: run.cluster, id: run.clusterId },
      wanted.map(({ object }) => object),
    );
    this.saved = new SavedObjects(run.store);
    this.releases = new Releases(run.reader, this.saved, items);
    this.reader = run.reader;
  }

  get errors(): string[] {
    return [...this.faults, ...this.path.errors];
  }

  async restore(): Promise<void> {
    const { connection, signal, onProgress } = this.run;
    // An owner that is left to its controller stays in here, which gives that controller until the end to make it.
    const toCome = new Set(this.adopters);
    for (const wave of this.waves) {
      for (const batch of batchesOf(wave, (item) => item)) {
        await this.restoreBatch(batch);
        onProgress?.(batch.length);
      }
      // A reader remembers which kinds there are.
      if (wave.some(({ resource }) => isSameKind(resource, CRDS))) this.reader = new ApiReader(connection, signal);
      for (const { object } of wave) toCome.delete(object.uid);
      await this.adoptAll(({ owners }) => !owners.some(({ uid }) => toCome.has(uid)));
    }
    await this.adoptAll(() => true);
    for (const [{ object }, skip] of this.skips) this.findings.push({ object, ...skip });
    onProgress?.(this.skips.size);
  }

  private async restoreBatch(items: readonly Item[]): Promise<void> {
    const halt = await this.halt();
    const finished = new FinishedPods(this.reader, this.reviewer);
    const examined = await pMap(
      items,
      async (item) => [item, halt ?? (await this.examine(item, finished))] as const,
      CONCURRENCY,
    );
    const recreations = examined.flatMap(([, found]) => ('item' in found ? found : []));
    const results = await this.create(recreations);
    for (const [item, found] of examined) {
      if ('item' in found)
        await this.settle(item, results.get(found) ?? heldByFault('It was not tried. Restore again.'), found);
      else if ('verdict' in found) this.findings.push({ object: item.object, ...found });
      else await this.settle(item, found);
    }
  }

  private async examine(item: Item, finished: FinishedPods): Promise<Prospect> {
    const find = async (): Promise<Prospect> => {
      const reinstalled = await this.releases.obstacleTo(item);
      if (reinstalled) return heldByFault(reinstalled);
      const found = await this.examiner.examine(item, await this.saved.load(item), this.reader);
      if ('exists' in found) return found;
      if ('obstacle' in found) return heldByFault(found.obstacle);
      const reason = item.trait === 'finished-pod' && (await finished.reasonToLeave(found.saved));
      if (reason) return { verdict: 'skipped', reason };
      const refusal = this.run.dryRun ? undefined : await this.rights.obstacleTo(found);
      return refusal ? heldByFault(refusal) : found;
    };
    const found = await attempt(find());
    return found.ok ? found.value : heldByFault(found.error.message);
  }

  private async create(recreations: readonly Recreation[]): Promise<Map<Recreation, ActionResult | undefined>> {
    const all = (result: ActionResult): Map<Recreation, ActionResult> =>
      new Map(recreations.map((each) => [each, result]));
    if (this.run.dryRun || recreations.length === 0) return all({ outcome: 'planned' });
    const batch = this.path.nextBatch();
    const objects = recreations.map(({ item }) => item.object);
    const granted = await attempt(this.grace.grant(batch, objects));
    if (!granted.ok) return all(unrecorded(granted.error.message));

    const results = await this.path.write(
      batch,
      recreations.map((each, index) => this.creationOf(each, batch.idOf(index))),
    );
    const mayExist = recreations
      .filter(({ uid }, index) => uid ?? mayHaveHappened(results[index] ?? { outcome: 'unknown' }))
      .map(({ item }) => item.object);
    await this.path.keepBooks(this.grace.settle(batch, objects, mayExist));
    return new Map(recreations.map((each, index) => [each, results[index]]));
  }

  private creationOf(recreation: Recreation, id: string): Operation {
    const { item, volumeName: name } = recreation;
    const writes = [
      { verb: 'create', object: item.object },
      ...(name ? [{ verb: 'patch', object: refOf(VOLUMES, { metadata: { name } }) }] : []),
    ];
    return {
      entry: { ...this.entryFor(item, id), reason: reasonOf(recreation), action: 'restore', writes },
      // Once the object exists, its managers are put back even if the restore is stopping.
      halt: async () => (recreation.uid ? undefined : this.halt()),
      send: (writer) => recreate(recreation, this.clientsWith(writer)),
    };
  }

  /** Gives the objects that are ready to their owners. One whose owner is missing stays unfinished for the next restore. */
  private async adoptAll(isReady: (item: Item) => boolean): Promise<void> {
    const groups = groupBy(this.adoptions, ({ item }) => isReady(item));
    this.adoptions = groups.get(false) ?? [];
    const ready: Adoption[] = [];
    for (const adoption of groups.get(true) ?? []) {
      const owner = this.examiner.missingOwnerOf(adoption.item);
      if (owner) adoption.finding.why = `It has no owner until ${describeRef(owner)} is restored.`;
      else ready.push(adoption);
    }
    for (const adoptions of batchesOf(ready, ({ item }) => item)) {
      const batch = this.path.nextBatch();
      const operations = adoptions.map((adoption, index) => this.adoptionOf(adoption, batch.idOf(index)));
      const results = await this.path.write(batch, operations);
      for (const [index, result] of results.entries()) {
        const finding = adoptions[index]?.finding;
        const why = result.outcome === 'done' ? result.why : `It is back, but has no owner yet. ${result.why}`;
        if (finding && why) finding.why = why;
        if (result.fault && why) this.faults.add(why);
      }
    }
  }

  private adoptionOf({ item, uid }: Adoption, id: string): Operation {
    const writes = [{ verb: 'patch', object: item.object }];
    return {
      entry: { ...this.entryFor(item, id), reason: 'It came back before its owner.', action: 'adopt', writes },
      halt: () => this.halt(),
      send: async (writer) =>
        adopt({ item, resource: item.resource, saved: await this.saved.load(item) }, uid, this.clientsWith(writer)),
    };
  }

  private entryFor({ object, deletion }: Item, id: string): Omit<Operation['entry'], 'reason' | 'action' | 'writes'> {
    return { id, clusterId: this.run.clusterId, object, owner: deletion.owner, verdict: 'restorable' };
  }

  private clientsWith(writer: ClusterWriter): Clients {
    return { reader: this.reader, writer, clock: this.run.clock, signal: this.run.signal };
  }

  private async halt(): Promise<ActionResult | undefined> {
    const { signal, connection } = this.run;
    const why = signal.aborted ? messageOf(signal.reason) : clockProblem(connection.serverTime());
    return why === undefined ? undefined : heldByFault(why);
  }

  /** Reports how an item fared, and lets the later ones know. */
  private async settle(item: Item, fate: ActionResult | Existing, recreation?: Recreation): Promise<void> {
    const finding = findingOf(item, fate, recreation);
    const result = 'exists' in fate ? undefined : fate;
    this.findings.push(finding);
    if (result?.fault && result.why) this.faults.add(result.why);
    const isOurs = result?.outcome === 'done' || result?.outcome === 'planned';
    const exists = !result || isOurs || result.outcome === 'changed';
    if (exists) this.examiner.notePresent(item, isOurs ? recreation : undefined);
    else this.examiner.noteMissing(item);
    if (isOurs && recreation?.uid && awaitsAdoption(recreation))
      this.adoptions.push({ item, uid: recreation.uid, finding });
    if (!this.run.dryRun) await this.awaitEffectOf(item, exists);
  }

  /** Waits until a CRD or a quota is in effect. A namespace that lacks what governs it takes nothing more. */
  private async awaitEffectOf(item: Item, exists: boolean): Promise<void> {
    const { object } = item;
    const waited = exists ? await attempt(awaitEffect(item, this.reader, this.run.signal)) : undefined;
    const delay = waited?.ok ? waited.value : waited?.error.message;
    if (delay) this.faults.add(delay);
    if (!object.namespace || !governs(item) || (exists && !delay)) return;
    // If the namespace itself stopped this object, that reason is the one to give for the rest.
    const closed = await attempt(this.examiner.namespaces.obstacleTo(item));
    if (closed.ok && closed.value) return;
    const why = `Nothing more is restored without ${describeRef(object)}. Fix what stopped it, and restore again.`;
    this.examiner.namespaces.close(object.namespace, delay ?? why);
  }
}

/** No batch spans two parts of the backup, which bounds it by bytes too. */
function batchesOf<T>(all: readonly T[], itemOf: (each: T) => Item): T[][] {
  return [...groupBy(all, (each) => itemOf(each).part).values()].flatMap((part) => chunk(part, BATCH_SIZE));
}

function findingOf(item: Item, result: ActionResult | Existing, recreation: Recreation | undefined): ReportedFinding {
  if ('exists' in result) return { object: item.object, verdict: 'exists', reason: result.exists };
  return {
    object: recreation?.uid ? { ...item.object, uid: recreation.uid } : item.object,
    verdict: 'restorable',
    reason: recreation ? reasonOf(recreation) : WHOLE,
    action: 'restore',
    ...reportedResult(result),
    ...(recreation?.losesData && { irreversible: true }),
  };
}

function reasonOf({ adjusted: { notes } }: Recreation): string {
  return notes.length > 0 ? [WHOLE, ...notes].join(' ') : WHOLE;
}
