import { spawnSync } from 'node:child_process';
import { cpus } from 'node:os';

// A worker and its servers mostly wait for each other. Where workers have to share cores anyway, it costs less to wake
// a process on the same core than on the other. All that the worker starts inherits this. Only Linux has taskset.
if (cpus().length === 2) {
  const core = Number(process.env.VITEST_POOL_ID) % 2;
  spawnSync('taskset', ['--all-tasks', '--cpu-list', '--pid', String(core), String(process.pid)]);
}
