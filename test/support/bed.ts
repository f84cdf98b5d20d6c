import { readdirSync, readFileSync } from 'node:fs';
import path from 'node:path';
import pMap from 'p-map';
import { beforeEach, inject } from 'vitest';
import { parse, stringify } from 'yaml';
import type { Caretaker } from '../../lib/fleet/caretaker.ts';
import { Connections } from '../../lib/fleet/connections.ts';
import { resolveEndpoint } from '../../lib/fleet/endpoints.ts';
import { findJob, SWEEP_JOBS } from '../../lib/jobs/index.ts';
import { runSweep, type SweepRequest } from '../../lib/run/sweep.ts';
import { DEFAULT_RETRY_POLICY, type RetryPolicy } from '../../lib/kube/connection.ts';
import type { Resource } from '../../lib/kube/resources.ts';
import type { Manifest } from '../../lib/sandbox/admin.ts';
import { type ControlPlaneOptions, equip, kubeconfigText, pluginsToDisable } from '../../lib/sandbox/control-plane.ts';
import { FolderStore } from '../../lib/store/folder-store.ts';
import { afterFile } from './after-file.ts';
import { parseConfig } from './config.ts';
import { emptyPlane } from './planes.ts';
import { startProxy } from './proxy.ts';
import { scratchFile, scratchFolder } from './scratch.ts';

/** False only outside CI, on a machine that has no kube-controller-manager. Use it with `describe.runIf`. */
export const HAS_CONTROLLERS = inject('tools').controllerManager !== undefined;

/** Of the API server: 34 for Kubernetes 1.34. */
export const MINOR_VERSION = inject('minorVersion');

export type Bed = Awaited<ReturnType<typeof startBed>>;
export type TestCaretaker = Caretaker & { logged: string[] };

export interface CaretakerOptions extends Partial<Caretaker> {
  retryPolicy?: Partial<RetryPolicy>;
  /** Acts as the user `caretaker`, who has only the roles that the test grants, rather than as the admin. */
  unprivileged?: boolean;
}

export interface BedOptions extends Pick<ControlPlaneOptions, 'controllers' | 'crds' | 'tls' | 'apiServerFlags'> {
  /** Serves none of `SPARE_APIS`. Each delete lists every kind, so a file that deletes often and needs none is faster. */
  fewKinds?: boolean;
}

const NEWER_SPARE_APIS = [
  'admissionregistration.k8s.io/v1/validatingadmissionpolicies',
  'admissionregistration.k8s.io/v1/validatingadmissionpolicybindings',
  'flowcontrol.apiserver.k8s.io/v1',
  'resource.k8s.io/v1',
  'storage.k8s.io/v1/volumeattributesclasses',
];

const SPARE_APIS = [
  'apps/v1/controllerrevisions',
  'apps/v1/daemonsets',
  'autoscaling/v1',
  'autoscaling/v2',
  'batch/v1',
  'certificates.k8s.io/v1',
  'networking.k8s.io/v1/ingressclasses',
  'networking.k8s.io/v1/ingresses',
  'networking.k8s.io/v1/networkpolicies',
  'node.k8s.io/v1',
  'policy/v1',
  'storage.k8s.io/v1/csidrivers',
  'storage.k8s.io/v1/csinodes',
  'storage.k8s.io/v1/csistoragecapacities',
  'storage.k8s.io/v1/volumeattachments',
  // An older server does not start if these are turned off.
  ...(MINOR_VERSION >= 34 ? NEWER_SPARE_APIS : []),
];

/** The server would wait for these to read kinds that it does not serve. */
const SPARE_PLUGINS = ['DefaultIngressClass', 'RuntimeClass', 'ValidatingAdmissionPolicy'];

/**
 * A real control plane for one test file; await it at the top level. The test's own `admin` talks to it directly,
 * and the caretaker through `proxy`, which is reset before each test.
 */
export async function startBed({ crds = [], controllers: wanted, fewKinds, ...server }: BedOptions = {}) {
  const controllers = HAS_CONTROLLERS && wanted;
  const plane = await emptyPlane({
    tls: inject('tls'),
    ...server,
    apiServerFlags: {
      'enable-priority-and-fairness': 'false',
      'disable-admission-plugins': [...pluginsToDisable(controllers), ...(fewKinds ? SPARE_PLUGINS : [])].join(','),
      ...(fewKinds && { 'runtime-config': SPARE_APIS.map((api) => `${api}=false`).join(',') }),
      ...server.apiServerFlags,
    },
  });
  await equip(plane, { crds: preferRealCrds(crds), controllers });
  const { admin } = plane;
  const proxy = await startProxy(plane.server, plane.tls);
  const kubeconfigOf = (token: string) =>
    scratchFile('kubeconfig', kubeconfigText(proxy.url, plane.tls.cert, { token }));
  const [kubeconfig, unprivilegedKubeconfig] = [kubeconfigOf(plane.tokens.admin), kubeconfigOf(plane.tokens.caretaker)];
  beforeEach(() => proxy.reset());
  afterFile(() => proxy.close());

  /** A configuration for this cluster, under the name `test`. */
  function configText(jobs: object, { unprivileged = false } = {}) {
    const cluster = { name: 'test', kubeconfig: { path: unprivileged ? unprivilegedKubeconfig : kubeconfig } };
    return stringify({ state: 'store', jobs, clusters: [cluster] });
  }

  const connectionsWith = (retryPolicy?: Partial<RetryPolicy>) =>
    new Connections((source) => resolveEndpoint(source, { env: {}, hosted: false }), {
      ...DEFAULT_RETRY_POLICY,
      firstBackoff: 1,
      ...retryPolicy,
    });
  // A TLS handshake costs several times as much as a request.
  const sharedConnections = connectionsWith();

  /** A caretaker on this cluster with a new, empty store. It backs off for milliseconds, not seconds. */
  function caretaker(jobs: object, { retryPolicy, unprivileged, ...overrides }: CaretakerOptions = {}): TestCaretaker {
    const folder = scratchFolder();
    const config = parseConfig(Buffer.from(configText(jobs, { unprivileged })), { name: 'test.yaml', folder });
    const logged: string[] = [];
    const record = (message: string) => void logged.push(message);
    return {
      clusters: config.clusters,
      configHash: config.hash,
      channels: [],
      connections: retryPolicy ? connectionsWith(retryPolicy) : sharedConnections,
      store: new FolderStore(folder),
      clock: Date.now,
      log: { info: record, warn: record, error: record },
      logged,
      ...overrides,
    };
  }

  return {
    plane,
    admin,
    proxy,
    kubeconfig,
    unprivilegedKubeconfig,
    caretaker,
    /** A configuration file for the CLI. Its store is the folder `store` beside it. */
    configFile: (jobs: object, as?: { unprivileged?: boolean }) => scratchFile('caretaker.yaml', configText(jobs, as)),
    /** Removes every object of these kinds. */
    async clear(...resources: Resource[]) {
      for (const resource of resources) {
        const objects = await admin.reader.listMetadata(resource);
        await pMap(objects, ({ metadata }) => admin.destroy(resource, metadata), { concurrency: 16 });
      }
    },
  };
}

/** Sweeps the caretaker's first cluster, by hand and with `--apply` unless the request says otherwise. */
export async function sweep(caretaker: Caretaker, job: string, request: Partial<SweepRequest> = {}) {
  const defaults = { cluster: caretaker.clusters[0]!, job: findJob(SWEEP_JOBS, job), apply: true };
  return (await runSweep(caretaker, { ...defaults, trigger: { kind: 'cli', by: 'test' }, ...request })).report;
}

/** With `CARETAKER_TEST_CRDS` set to a folder, a CRD found there replaces our minimal one of the same name. */
function preferRealCrds(crds: readonly Manifest[]): readonly Manifest[] {
  const folder = process.env.CARETAKER_TEST_CRDS;
  if (!folder) return crds;
  const files = readdirSync(folder, { recursive: true, encoding: 'utf8' });
  return crds.map((crd) => {
    const candidates = files.filter((file) => path.basename(file) === `${crd.metadata.name.split('.')[0]}.yaml`);
    const real = candidates.map((file) => parse(readFileSync(path.join(folder, file), 'utf8'), { maxAliasCount: -1 }));
    return real.find(({ metadata }) => metadata.name === crd.metadata.name) ?? crd;
  });
}
