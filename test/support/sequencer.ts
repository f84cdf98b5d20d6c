import { readFileSync } from 'node:fs';
import { BaseSequencer, type TestSpecification } from 'vitest/node';

/** Files that mostly wait would leave a core idle if they ran last. The unit tests, which never wait, run beside them. */
const FIRST = [/test\/(faults\/(requests|watch)|cli\/demo|service\/live-demo)/, /test\/unit\//, /service\/start-up/];

/** Files that ask for the same flags go together, since each can take over the control plane of the one before. */
const PLANES = [/fewKinds: true|startWatches\(/, /controllers: 'all'/, /startBed\(\{\n/, /startBed\(|startAksPool\(/];

function rankOf({ moduleId }: TestSpecification) {
  const source = readFileSync(moduleId, 'utf8');
  const traits = [...FIRST.map((path) => path.test(moduleId)), ...PLANES.map((call) => call.test(source)), true];
  return traits.indexOf(true);
}

/** Within a rank, Vitest's own order holds: the largest file first. */
export class SlowFirstSequencer extends BaseSequencer {
  override async sort(files: TestSpecification[]) {
    const ranked = (await super.sort(files)).map((file) => ({ file, rank: rankOf(file) }));
    return ranked.toSorted((a, b) => a.rank - b.rank).map(({ file }) => file);
  }
}
