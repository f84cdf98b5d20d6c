import { generateKeyPairSync, randomUUID } from 'node:crypto';
import { mkdtemp, readFile, rm, writeFile } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import path from 'node:path';
import { stringify } from 'yaml';
import { CaretakerError } from '../base/errors.ts';
import { NEVER_ABORTED } from '../base/time.ts';
import { Connection } from '../kube/connection.ts';
import { bearer, cachedCredentials } from '../kube/endpoint.ts';
import { NAMESPACES } from '../kube/resources.ts';
import { Admin, type Manifest } from './admin.ts';
import { installCrds } from './crds.ts';
import { DaemonExited, Daemons, freePort, LOOPBACK } from './daemons.ts';
import type { Tools } from './tools.ts';
import { waitFor } from './wait.ts';

export interface ControlPlaneOptions {
  /** Also runs the namespace controller and the garbage collector; or all that a real cluster runs, but for nodes'. */
  controllers?: boolean | 'all';
  /** Installed before the controllers start. The garbage collector can take half a minute to notice a later one. */
  crds?: readonly Manifest[];
  /** Lets it outlive this process and its terminal, once abandoned. */
  detached?: boolean;
  /** For the server to present. Without it, the server makes its own. */
  tls?: ControlPlane['tls'];
  apiServerFlags?: Record<string, string>;
  etcdFlags?: Record<string, string>;
  signal?: AbortSignal;
}

/** A real etcd and kube-apiserver on loopback, with no nodes behind them. */
export interface ControlPlane {
  folder: string;
  server: string;
  etcd: string;
  /** The server's certificate, followed by its authority's, and its key. */
  tls: { cert: string; key: string };
  /** `admin` may do anything; the user `caretaker` nothing, until it is given roles. */
  tokens: { admin: string; caretaker: string };
  /** The path of the admin's kubeconfig. */
  kubeconfig: string;
  admin: Admin;
  readonly pids: number[];
  /** Starts these controllers too, in a controller manager of their own. */
  addControllers(names: readonly string[]): void;
  stopControllers(): Promise<void>;
  stop(): Promise<void>;
  abandon(): void;
}

/** What binds claims, provisions and erases the volumes of `HOST_PATH_PROVISIONER`, and runs StatefulSets. */
export const STORAGE_CONTROLLERS: readonly string[] = [
  'persistentvolume-binder',
  'pvc-protection',
  'pv-protection',
  'statefulset',
];
/** Its disks are real folders under /tmp. */
export const HOST_PATH_PROVISIONER = 'kubernetes.io/host-path';

const BASIC_CONTROLLERS = ['namespace', 'garbagecollector'];
// With no kubelet behind them, nodes would be marked unreachable, and their pods removed.
const ALL_CONTROLLERS = ['*', '-nodelifecycle', '-podgc'];

const START_ATTEMPTS = 3;
const SYSTEM_NAMESPACES = ['default', 'kube-system', 'kube-public', 'kube-node-lease'];

export async function startControlPlane(tools: Tools, options: ControlPlaneOptions = {}): Promise<ControlPlane> {
  for (let attempt = 1; ; attempt++) {
    const folder = await mkdtemp(path.join(tmpdir(), 'caretaker-'));
    // A group runs each program once, so every controller manager has a group of its own.
    const groups: Daemons[] = [];
    const newGroup = (): Daemons => {
      const group = new Daemons(folder, options.detached ?? false);
      groups.push(group);
      return group;
    };
    const stop = async (): Promise<void> => {
      await stopAll(groups);
      await rm(folder, { recursive: true, force: true });
    };
    try {
      const plane: ControlPlane = {
        ...(await launch(tools, options, folder, newGroup())),
        folder,
        get pids() {
          return groups.flatMap(({ pids }) => pids);
        },
        addControllers: (names) => startControllers(newGroup(), tools, folder, names),
        stopControllers: () => stopAll(groups.splice(1)),
        stop,
        abandon: () => groups.forEach((group) => group.abandon()),
      };
      await equip(plane, options);
      return plane;
    } catch (error) {
      await stop();
      options.signal?.throwIfAborted();
      if (!(error instanceof DaemonExited) || attempt === START_ATTEMPTS) throw error;
    }
  }
}

async function stopAll(groups: readonly Daemons[]): Promise<void> {
  await Promise.all(groups.map((group) => group.stop()));
}

export async function equip(
  plane: ControlPlane,
  { crds = [], controllers }: Pick<ControlPlaneOptions, 'crds' | 'controllers'>,
): Promise<void> {
  if (crds.length > 0) await installCrds(plane.admin, crds);
  if (controllers) plane.addControllers(controllers === 'all' ? ALL_CONTROLLERS : BASIC_CONTROLLERS);
}

/** The ServiceAccount admission plugin refuses pods until a controller has made their account. */
export function pluginsToDisable(controllers: ControlPlaneOptions['controllers']): string[] {
  return controllers === 'all' ? [] : ['ServiceAccount'];
}

export function kubeconfigText(server: string, ca: string, user: object): string {
  const cluster = { server, 'certificate-authority-data': Buffer.from(ca).toString('base64') };
  return stringify({
    apiVersion: 'v1',
    kind: 'Config',
    'current-context': 'sandbox',
    clusters: [{ name: 'sandbox', cluster }],
    users: [{ name: 'sandbox', user }],
    contexts: [{ name: 'sandbox', context: { cluster: 'sandbox', user: 'sandbox' } }],
  });
}

async function launch(
  tools: Tools,
  { controllers, tls, apiServerFlags, etcdFlags, signal }: ControlPlaneOptions,
  folder: string,
  daemons: Daemons,
): Promise<Pick<ControlPlane, 'server' | 'etcd' | 'tls' | 'tokens' | 'kubeconfig' | 'admin'>> {
  const file = (name: string): string => path.join(folder, name);
  const [etcdPort, peerPort, port] = await Promise.all([freePort(), freePort(), freePort()]);
  const [etcd, peer, server] = [
    `http://${LOOPBACK}:${etcdPort}`,
    `http://${LOOPBACK}:${peerPort}`,
    `https://${LOOPBACK}:${port}`,
  ];
  const tokens = { admin: randomUUID(), caretaker: randomUUID() };
  const { privateKey } = generateKeyPairSync('ec', { namedCurve: 'P-256' });
  await writeFile(file('accounts.key'), privateKey.export({ type: 'sec1', format: 'pem' }));
  await writeFile(
    file('tokens.csv'),
    `${tokens.admin},admin,admin,system:masters\n${tokens.caretaker},caretaker,caretaker\n`,
  );
  if (tls) await Promise.all([writeFile(file('apiserver.crt'), tls.cert), writeFile(file('apiserver.key'), tls.key)]);

  daemons.start(tools.etcd, {
    'data-dir': file('etcd'),
    'listen-client-urls': etcd,
    'advertise-client-urls': etcd,
    'listen-peer-urls': peer,
    'initial-advertise-peer-urls': peer,
    'initial-cluster': `default=${peer}`,
    'unsafe-no-fsync': true,
    ...etcdFlags,
  });
  daemons.start(tools.apiServer, {
    'etcd-servers': etcd,
    'cert-dir': folder,
    'bind-address': LOOPBACK,
    'advertise-address': LOOPBACK,
    'secure-port': port,
    'endpoint-reconciler-type': 'none',
    'service-account-issuer': server,
    'service-account-key-file': file('accounts.key'),
    'service-account-signing-key-file': file('accounts.key'),
    'token-auth-file': file('tokens.csv'),
    'authorization-mode': 'RBAC',
    'service-cluster-ip-range': '10.0.0.0/16',
    'disable-admission-plugins': pluginsToDisable(controllers).join(','),
    // A node's name must never be looked up: the only kubelets here are stand-ins on loopback.
    'kubelet-preferred-address-types': 'InternalIP',
    ...apiServerFlags,
  });

  const { admin, cert } = await waitFor(
    'kube-apiserver',
    () => probe(daemons, server, file('apiserver.crt'), tokens.admin),
    { signal },
  );
  const kubeconfig = file('kubeconfig');
  await writeFile(kubeconfig, kubeconfigText(server, cert, { token: tokens.admin }));
  return { server, etcd, tokens, kubeconfig, admin, tls: { cert, key: await readFile(file('apiserver.key'), 'utf8') } };
}

async function probe(
  daemons: Daemons,
  server: string,
  certFile: string,
  token: string,
): Promise<{ admin: Admin; cert: string } | undefined> {
  daemons.requireAlive();
  const cert = await readFile(certFile, 'utf8').catch(() => undefined);
  if (!cert) return undefined;
  const credentials = cachedCredentials(() => Promise.resolve({ credential: bearer(token), expiresAt: Infinity }));
  const endpoint = { server: new URL(server), ca: cert, credentials };
  const impatient = new Connection(endpoint, { requestTimeout: 5000, attempts: 1, firstBackoff: 0 });
  try {
    await impatient.send({ what: 'ask whether it is ready', path: '/readyz', signal: NEVER_ABORTED });
    const namespaces = await new Admin(impatient).names(NAMESPACES);
    const isReady = SYSTEM_NAMESPACES.every((name) => namespaces.includes(name));
    return isReady ? { admin: new Admin(new Connection(endpoint)), cert } : undefined;
  } catch {
    return undefined;
  } finally {
    await impatient.close();
  }
}

function startControllers(
  daemons: Daemons,
  { controllerManager }: Tools,
  folder: string,
  names: readonly string[],
): void {
  if (!controllerManager)
    throw new CaretakerError('kube-controller-manager is missing. Install micromamba to fetch it.');
  daemons.start(controllerManager, {
    kubeconfig: path.join(folder, 'kubeconfig'),
    controllers: names.join(','),
    'enable-hostpath-provisioner': true,
    'pvclaimbinder-sync-period': '2s',
    'service-account-private-key-file': path.join(folder, 'accounts.key'),
    'root-ca-file': path.join(folder, 'apiserver.crt'),
    'flex-volume-plugin-dir': path.join(folder, 'volume-plugins'),
    'leader-elect': false,
    'secure-port': 0,
    'kube-api-qps': 200,
    'kube-api-burst': 400,
  });
}
