import { BaseSequencer, type TestSpecification } from 'vitest/node';

const SLOW_FOR_ITS_SIZE = /test\/(faults\/(requests|watch)|cli\/(demo|watch)|service\/(live-demo|serve))/;

/** Vitest starts a project's largest files first. A slow file that is small would start last, and leave a core idle. */
export class SlowFirstSequencer extends BaseSequencer {
  override async sort(files: TestSpecification[]) {
    const rank = ({ moduleId }: TestSpecification) => (SLOW_FOR_ITS_SIZE.test(moduleId) ? 0 : 1);
    // A process serves the next file only if that is of the same project.
    return (await super.sort(files)).toSorted(
      (a, b) => a.project.name.localeCompare(b.project.name) || rank(a) - rank(b),
    );
  }
}
