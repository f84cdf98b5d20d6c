import http from 'node:http';
import https from 'node:https';
import { createSecureContext } from 'node:tls';
import { gunzipSync } from 'node:zlib';
import { listen } from '../../lib/sandbox/daemons.ts';

export interface Seen {
  method: string;
  path: string;
  query: Record<string, string>;
  headers: http.IncomingHttpHeaders;
  body: string;
  status?: number;
  reply?: Buffer;
}

export type Fault =
  | { status: number; headers?: Record<string, string>; body?: string | Buffer }
  /** The connection drops before the server sees the request. */
  | 'reset'
  /** No answer ever comes, and the server never sees the request. */
  | 'stall'
  /** The server handles the request, and half of its reply arrives. */
  | 'cut';

/** Runs before a request is passed on, so it can also change the cluster at that very moment. */
export type Interceptor = (request: Seen) => Fault | undefined | void | Promise<Fault | undefined | void>;

/** A review is sent as a create, but stores nothing. */
export const isWrite = ({ method, path }: Seen) => method !== 'GET' && !path.endsWith('reviews');

/** Before Kubernetes 1.30, that takes a request for each API group. */
export const isDiscovery = ({ path }: Seen) => /^\/(api(\/v1)?|apis(\/[^/]+\/[^/]+)?)$/.test(path);

// Much cheaper than the one in node:stream/consumers, which goes through an iterator and a Blob.
const buffer = (message: http.IncomingMessage) =>
  new Promise<Buffer>((resolve, reject) => {
    const chunks: Buffer[] = [];
    message.on('data', (chunk) => chunks.push(chunk));
    message.on('end', () => resolve(Buffer.concat(chunks))).on('error', reject);
  });

// Some systems prefer a curve that doubles the cost of a handshake.
const CHEAP_HANDSHAKE = { ecdhCurve: 'X25519' };

/** Stands in front of a real server, to record what it is asked and to inject faults. HTTPS if given `tls`. */
export async function startProxy(target: string, tls?: { cert: string; key: string }) {
  const transport = tls ? https : http;
  const secureContext = createSecureContext({ ca: tls?.cert, ...CHEAP_HANDSHAKE });
  const agent = new transport.Agent({ keepAlive: true, secureContext });
  const requests: Seen[] = [];
  const handling = new Set<Promise<unknown>>();
  let interceptor: Interceptor | undefined;

  async function handle(request: http.IncomingMessage, response: http.ServerResponse) {
    const url = new URL(request.url!, target);
    const { method = 'GET', headers } = request;
    const body = await buffer(request);
    const seen: Seen = {
      method,
      path: url.pathname,
      query: Object.fromEntries(url.searchParams),
      headers,
      body: String(body),
    };
    requests.push(seen);

    const fault = await interceptor?.(seen);
    if (fault === 'stall') return;
    if (fault === 'reset') return void request.socket.destroy();
    if (typeof fault === 'object') {
      const status = JSON.stringify({ kind: 'Status', code: fault.status, message: 'injected by the test' });
      return void response.writeHead((seen.status = fault.status), fault.headers).end(fault.body ?? status);
    }

    const upstream = await new Promise<http.IncomingMessage>((resolve, reject) => {
      const options = { host: url.hostname, port: url.port, path: request.url, method, headers, agent };
      transport.request(options, resolve).on('error', reject).end(body);
    });
    seen.status = upstream.statusCode!;
    const reply = await buffer(upstream);
    seen.reply = upstream.headers['content-encoding'] === 'gzip' ? gunzipSync(reply) : reply;
    // The server's clock follows the test's, or a test that moves time would look like a wrong clock.
    response.writeHead(seen.status, { ...upstream.headers, date: new Date().toUTCString() });
    if (fault !== 'cut') return void response.end(reply);
    response.write(reply.subarray(0, reply.length / 2), () => request.socket.destroy());
  }

  const server = tls ? https.createServer({ ...tls, ...CHEAP_HANDSHAKE }) : http.createServer();
  server.keepAliveTimeout = 0;
  server.on('request', (request, response) => {
    const handled = handle(request, response).catch(() => request.socket.destroy());
    handling.add(handled);
    void handled.then(() => handling.delete(handled));
  });
  const port = await listen(server);

  return {
    url: `${tls ? 'https' : 'http'}://127.0.0.1:${port}`,
    requests,
    writes: () => requests.filter(isWrite),
    intercept(next: Interceptor | undefined) {
      interceptor = next;
    },
    /** Intercepts only the first request that matches. */
    once(matches: (request: Seen) => boolean, act: Interceptor) {
      interceptor = (request) => {
        if (!matches(request)) return undefined;
        interceptor = undefined;
        return act(request);
      };
    },
    /** Resolves once the server has answered all that was passed on, even for a client that has died. */
    idle: () => Promise.all(handling),
    reset() {
      requests.length = 0;
      interceptor = undefined;
    },
    close() {
      server.close();
      server.closeAllConnections();
      agent.destroy();
    },
  };
}
