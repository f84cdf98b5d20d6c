import { readFileSync } from 'node:fs';
import { BaseSequencer, type TestSpecification } from 'vitest/node';

const SLOW_FOR_ITS_SIZE = /test\/(faults\/(requests|watch)|cli\/demo|service\/(live-demo|serve\.))/;

/** Files that ask for the same flags go together, since each can take over the control plane of the one before. */
const PLANES = [/fewKinds: true|startWatches\(/, /controllers: 'all'/, /startBed\(\{\n/, /startBed\(/];

function rankOf({ moduleId }: TestSpecification) {
  if (SLOW_FOR_ITS_SIZE.test(moduleId)) return -1;
  const source = readFileSync(moduleId, 'utf8');
  const plane = PLANES.findIndex((pattern) => pattern.test(source));
  return plane === -1 ? PLANES.length : plane;
}

/** Vitest starts a project's largest files first. A slow file that is small would start last, and leave a core idle. */
export class SlowFirstSequencer extends BaseSequencer {
  override async sort(files: TestSpecification[]) {
    const ranked = (await super.sort(files)).map((file) => ({ file, rank: rankOf(file) }));
    // A process serves the next file only if that is of the same project.
    return ranked
      .toSorted((a, b) => a.file.project.name.localeCompare(b.file.project.name) || a.rank - b.rank)
      .map(({ file }) => file);
  }
}
