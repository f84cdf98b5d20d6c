import path from 'node:path';
import { stringify } from 'yaml';
import { SWEEP_JOBS } from '../../lib/jobs/index.ts';
import { scratchFile, scratchFolder } from '../support/scratch.ts';
import { logLines } from '../support/serve.ts';

// Every job is off, so no cluster is needed.

export const ALL_OFF = Object.fromEntries(SWEEP_JOBS.map(({ name }) => [name, { mode: 'off' }]));
export const CONFIG = scratchFile(
  'caretaker.yaml',
  stringify({ jobs: ALL_OFF, clusters: [{ name: 'test', kubeconfig: { path: 'none' } }] }),
);
export const onNewStore = () => ['--config', CONFIG, '--state', path.join(scratchFolder(), 'store')];
export const lastError = ({ status, stderr }: { status: number | null; stderr: string }) => ({
  status,
  ...logLines(stderr).at(-1),
});
