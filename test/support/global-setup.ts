import { execFileSync, spawnSync } from 'node:child_process';
import type { TestProject } from 'vitest/node';
import { attempt } from '../../lib/base/errors.ts';
import { CATALOG, type ProgramName } from '../../lib/sandbox/catalog.ts';
import { findTools, obtain, type Tools } from '../../lib/sandbox/tools.ts';
import { issueForLoopback } from './certificates.ts';

/** A program's path, or else why it is missing and how to get it. */
export type Found = { file: string; lack?: undefined } | { file?: undefined; lack: string };

declare module 'vitest' {
  interface ProvidedContext {
    tools: Tools;
    minorVersion: number;
    tls: { cert: string; key: string };
    programs: Record<ProgramName, Found>;
  }
}

/** Everything is fetched here, since the processes that run the tests may not leave loopback. */
export default async function setup(project: TestProject) {
  // On Linux a server that a request wakes would take the core from its client at once. Under this policy, which every
  // process of the run inherits, it waits its turn, and the run costs a fifth less. Elsewhere there is no chrt.
  spawnSync('chrt', ['--batch', '--pid', '0', String(process.pid)]);

  const search = { env: process.env, log: console };
  async function find(name: ProgramName): Promise<Found> {
    const result = await attempt(obtain(name, search));
    return result.ok ? { file: result.value } : { lack: result.error.message };
  }

  const tools = await findTools(search);
  const browser = process.env.CARETAKER_TEST_CHROMIUM;
  project.provide('tools', tools);
  project.provide('minorVersion', Number(/v1\.(\d+)/.exec(String(execFileSync(tools.apiServer, ['--version'])))?.[1]));
  project.provide('tls', await issueForLoopback());
  project.provide('programs', {
    'kube-apiserver': { file: tools.apiServer },
    'kube-controller-manager': tools.controllerManager
      ? { file: tools.controllerManager }
      : { lack: `Cannot find kube-controller-manager. ${CATALOG['kube-controller-manager'].byHand}` },
    kubectl: await find('kubectl'),
    helm: await find('helm'),
    prometheus: await find('prometheus'),
    promtool: await find('promtool'),
    python3: await find('python3'),
    bicep: await find('bicep'),
    chromium: browser ? { file: browser } : await find('chromium'),
  });
}
