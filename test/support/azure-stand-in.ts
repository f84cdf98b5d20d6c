import { randomUUID } from 'node:crypto';
import http from 'node:http';
import https from 'node:https';
import { text } from 'node:stream/consumers';
import { type ControlPlane, kubeconfigText } from '../../lib/sandbox/control-plane.ts';
import { listen } from '../../lib/sandbox/daemons.ts';

// Stand-ins, on loopback, for what cannot run outside Azure: the managed identity's token endpoint, Resource Manager
// with Resource Graph, and Application Insights' ingestion. The real SDKs talk to them, and every cluster that they
// describe is a real API server.

export const SUBSCRIPTION = '11111111-2222-4333-8444-555555555555';
export const AKS_RESOURCE = '6dae42f8-4368-4678-94ff-3960e28e3630';
const ROWS_PER_PAGE = 2;

export interface AksCluster {
  id: string;
  tags: Record<string, string> | null;
  properties: Record<string, unknown>;
  server: string;
  ca?: string;
  pools?: Record<string, AgentPool>;
}

/** A delete of machines leaves the pool busy until the test settles it. */
export interface AgentPool {
  machines: string[];
  /** Absent for a pool with no autoscaler. */
  minCount?: number;
  deleting?: string[];
}

export interface Envelope {
  name: string;
  role: string;
  sampleRate: number;
  properties: Record<string, string>;
  measurements: Record<string, number>;
  value?: number;
}

/** With the status 0, the connection is cut. */
export type Reply = { status: number; headers?: Record<string, string>; body?: unknown };
type Interceptor = (path: string, body: string) => Reply | undefined | Promise<Reply | undefined>;

export const refusal = (status: number, code: string): Reply => ({ status, body: { error: { code, message: code } } });

// The identity library keeps its first endpoint for as long as its process lives, so one stand-in leaves it to the next.
let sharedEndpoint: ReturnType<typeof openTokenEndpoint> | undefined;

async function openTokenEndpoint() {
  const server = http.createServer().unref();
  return { server, url: `http://127.0.0.1:${await listen(server)}/token`, header: randomUUID() };
}

/** `apiServer` is the address that it gives for a cluster. The caller closes it. */
export async function startAzureStandIn(plane: ControlPlane, apiServer: string) {
  const tokenEndpoint = await (sharedEndpoint ??= openTokenEndpoint());
  // The library keeps its tokens too, by identity.
  const clientId = randomUUID();
  const management = https.createServer(plane.tls);
  const url = `https://127.0.0.1:${await listen(management)}`;
  const clusters: AksCluster[] = [];
  const envelopes: Envelope[] = [];
  /** The paths asked of Resource Manager, and the resources that tokens were asked for. */
  const asked = { arm: [] as string[], tokens: [] as string[] };
  let interceptor: Interceptor | undefined;
  let answersToLose = 0;

  const tokenFor = (resource: string) => (resource === AKS_RESOURCE ? plane.tokens.admin : `token for ${resource}`);

  function issueToken({ searchParams }: URL, headers: http.IncomingHttpHeaders): Reply {
    if (headers['x-identity-header'] !== tokenEndpoint.header || searchParams.get('client_id') !== clientId) {
      return { status: 400, body: { message: 'No such identity.' } };
    }
    const resource = searchParams.get('resource')!;
    asked.tokens.push(resource);
    const expiry = Math.floor(Date.now() / 1000) + 3600;
    return { status: 200, body: { access_token: tokenFor(resource), expires_on: String(expiry), resource } };
  }

  function queryGraph(body: string): Reply {
    const { subscriptions, options } = JSON.parse(body);
    const rows = clusters.filter(({ id }) => subscriptions.includes(id.split('/')[2]));
    const start = Number(options.$skipToken ?? 0);
    const data = rows.slice(start, start + ROWS_PER_PAGE).map(({ id, tags }) => ({ id, tags }));
    const more = start + ROWS_PER_PAGE < rows.length && { $skipToken: String(start + ROWS_PER_PAGE) };
    return {
      status: 200,
      body: { totalRecords: rows.length, count: data.length, resultTruncated: 'false', data, ...more },
    };
  }

  function describeCluster(method: string, pathname: string): Reply {
    const id = pathname.replace(/\/listClusterUserCredential$/, '');
    const cluster = clusters.find((candidate) => candidate.id.toLowerCase() === id.toLowerCase());
    if (!cluster) return refusal(404, 'ResourceNotFound');
    if (method === 'GET') return { status: 200, body: { id, location: 'eastus2', properties: cluster.properties } };
    const user = cluster.properties.aadProfile ? { exec: { command: 'kubelogin' } } : { token: plane.tokens.admin };
    const value = Buffer.from(kubeconfigText(cluster.server, cluster.ca ?? plane.tls.cert, user)).toString('base64');
    return { status: 200, body: { kubeconfigs: [{ name: 'clusterUser', value }] } };
  }

  function answerForPool(method: string, [, id, name, verb]: RegExpExecArray, body: string): Reply {
    const pool = clusters.find((candidate) => candidate.id.toLowerCase() === id!.toLowerCase())?.pools?.[name!];
    if (!pool) return refusal(404, 'NotFound');
    const { machines, minCount, deleting } = pool;
    if (method === 'GET' && verb === 'machines')
      return { status: 200, body: { value: machines.map((it) => ({ name: it })) } };
    if (method === 'GET') {
      const scaling = { count: machines.length, enableAutoScaling: minCount !== undefined, minCount };
      const provisioningState = deleting ? 'DeletingMachines' : 'Succeeded';
      return { status: 200, body: { name, properties: { ...scaling, provisioningState } } };
    }
    const { machineNames } = JSON.parse(body);
    if (verb !== 'deleteMachines' || !machineNames.every((it) => machines.includes(it)))
      return refusal(400, 'InvalidParameter');
    if (deleting) return refusal(409, 'OperationNotAllowed');
    pool.deleting = machineNames;
    const location = `${url}/subscriptions/${SUBSCRIPTION}/providers/Microsoft.ContainerService/locations/eastus2/operationresults/1`;
    return answersToLose-- > 0 ? { status: 0 } : { status: 202, headers: { location } };
  }

  function ingest(body: string): Reply {
    const items = JSON.parse(body);
    for (const { sampleRate, tags, data } of items) {
      const { name, metrics, properties = {}, measurements = {} } = data.baseData;
      envelopes.push({ name, ...metrics?.[0], role: tags['ai.cloud.role'], sampleRate, properties, measurements });
    }
    return { status: 200, body: { itemsReceived: items.length, itemsAccepted: items.length, errors: [] } };
  }

  async function answer(request: http.IncomingMessage): Promise<Reply> {
    const [address, body] = [new URL(request.url!, url), await text(request)];
    const { pathname } = address;
    const isIngestion = pathname.endsWith('/track');
    if (pathname !== '/token' && !isIngestion) asked.arm.push(pathname);
    const fault = await interceptor?.(pathname, body);
    if (fault) return fault;
    if (pathname === '/token') return issueToken(address, request.headers);
    if (request.headers.authorization !== `Bearer ${tokenFor(isIngestion ? 'https://monitor.azure.com' : url)}`) {
      return refusal(401, 'InvalidAuthenticationToken');
    }
    if (isIngestion) return ingest(body);
    if (pathname === '/providers/Microsoft.ResourceGraph/resources') return queryGraph(body);
    const ofPool = /^(.+)\/agentPools\/([^/]+)(?:\/(\w+))?$/.exec(pathname);
    if (ofPool) return answerForPool(request.method!, ofPool, body);
    return describeCluster(request.method!, pathname);
  }

  for (const server of [management, tokenEndpoint.server]) {
    server.keepAliveTimeout = 0;
    server.on('request', (request, response) => {
      void answer(request).then(({ status, headers, body = {} }) =>
        status === 0
          ? response.destroy()
          : response.writeHead(status, { 'content-type': 'application/json', ...headers }).end(JSON.stringify(body)),
      );
    });
  }

  return {
    url,
    reset() {
      clusters.length = envelopes.length = asked.arm.length = asked.tokens.length = 0;
      interceptor = undefined;
      answersToLose = 0;
    },
    close() {
      management.close().closeAllConnections();
      tokenEndpoint.server.removeAllListeners('request').closeAllConnections();
    },
    asked,
    clusters,
    envelopes,
    events: (name: string) => envelopes.filter((envelope) => envelope.name === `caretaker.${name}`),
    intercept(next: Interceptor | undefined) {
      interceptor = next;
    },
    /** The next delete of machines is carried out, and its caller never hears so. */
    loseAnswer() {
      answersToLose = 1;
    },

    /** A running cluster with Entra integration, tagged for discovery. */
    addCluster(name: string, { group = 'Fleet', properties, ...rest }: Partial<AksCluster> & { group?: string } = {}) {
      const cluster = {
        id: `/subscriptions/${SUBSCRIPTION}/resourceGroups/${group}/providers/Microsoft.ContainerService/managedClusters/${name}`,
        tags: { Caretaker: 'enabled' },
        properties: { powerState: { code: 'Running' }, aadProfile: { managed: true }, ...properties },
        server: apiServer,
        ...rest,
      };
      clusters.push(cluster);
      return cluster as AksCluster;
    },

    /** With the first two, the identity library never turns to the instance metadata address. */
    appSettings: {
      IDENTITY_ENDPOINT: tokenEndpoint.url,
      IDENTITY_HEADER: tokenEndpoint.header,
      AzureWebJobsStorage__clientId: clientId,
      CARETAKER_ARM_ENDPOINT: url,
      WEBSITE_SITE_NAME: 'caretaker-test',
    },
  };
}
