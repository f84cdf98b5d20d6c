import { readFileSync, writeFileSync } from 'node:fs';
import { expect } from 'vitest';
import { stringify } from 'yaml';
import { BlobStore } from '../../lib/azure/blob-store.ts';
import { SECOND } from '../../lib/base/time.ts';
import { loadConfigFile } from '../../lib/fleet/config/file.ts';
import { ConfigFile } from '../../lib/hosts/process/config-file.ts';
import { ProcessHost } from '../../lib/hosts/process/host.ts';
import { handleRequest } from '../../lib/hosts/process/http.ts';
import { listen } from '../../lib/hosts/process/listener.ts';
import { Tokens } from '../../lib/hosts/process/tokens.ts';
import { waitFor } from '../../lib/sandbox/wait.ts';
import { FolderStore } from '../../lib/store/folder-store.ts';
import { afterFile } from './after-file.ts';
import type { Azurite } from './azurite.ts';
import type { Bed } from './bed.ts';
import { startDurable } from './durable.ts';
import { loadSourceApp } from './function-app.ts';
import { callApi } from './http.ts';
import { scratchFile, scratchFolder } from './scratch.ts';
import { callServe, TOKEN } from './serve.ts';

// The two hosts behind one face, each with the bed as its cluster `test`. No timer ticks on either, and a workflow
// takes steps only in `runWorkflows`, so a test decides all that happens.

const configText = (jobs: object) =>
  stringify({ jobs, clusters: [{ name: 'test', kubeconfig: { env: 'CARETAKER_KUBECONFIG_TEST' } }] });

type Condition = () => Promise<boolean>;

export async function startAzureHost(bed: Bed, azurite: Azurite) {
  const functions = await loadSourceApp({
    AzureWebJobsStorage: azurite.connectionString,
    CARETAKER_KUBECONFIG_TEST: readFileSync(bed.kubeconfig, 'utf8'),
  });
  const durable = await startDurable(functions);
  afterFile(() => durable.close());
  const store = new BlobStore(azurite.blobs);
  return {
    name: 'azure',
    functions,
    durable,
    api: (method: string, target: string, body?: unknown, headers?: object) =>
      callApi(functions, method, target, body, headers),
    configure: (jobs: object) => store.write('config', 'caretaker.yaml', Buffer.from(configText(jobs))),
    runQueued: async (job: string) => expect(await functions.deliver(`${job}-worker`, azurite.queues)).toBe(1),
    runWorkflows: (until: Condition) => waitFor('the workflows', () => durable.advance(5 * SECOND).then(until)),
  };
}

export async function startProcessHost(bed: Bed) {
  const env = { CARETAKER_KUBECONFIG_TEST: readFileSync(bed.kubeconfig, 'utf8') };
  const file = scratchFile('caretaker.yaml', configText({}));
  const configSource = new ConfigFile(file, await loadConfigFile(file), () => loadConfigFile(file));
  const log = { info() {}, warn() {}, error() {} };
  const host = new ProcessHost({ configSource, store: new FolderStore(scratchFolder()), clock: Date.now, env, log });
  const { service, workflows, metrics } = host;
  const site = {
    service,
    workflows,
    metrics,
    log,
    tokens: new Tokens(TOKEN, 'a test'),
    flags: {},
    stalledTimers: () => [],
  };
  const listener = await listen({ host: '127.0.0.1', port: 0 }, (request) => handleRequest(request, site));
  afterFile(() => Promise.all([host.shutDown(), listener.close()]));
  return {
    name: 'process',
    api: (method: string, target: string, body?: unknown, headers?: object) =>
      callServe(listener.url, method, `api/${target}`, body, headers),
    configure: async (jobs: object) => writeFileSync(file, configText(jobs)),
    runQueued: (_job: string) => waitFor('the queue', () => host.isIdle),
    runWorkflows: (until: Condition) => waitFor('the workflows', () => workflows.stepDue().then(until)),
  };
}
