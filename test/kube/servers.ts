import http from 'node:http';
import https from 'node:https';
import net from 'node:net';
import type { Duplex } from 'node:stream';
import tls from 'node:tls';
import type { ControlPlane } from '../../lib/sandbox/control-plane.ts';
import { listen } from '../../lib/sandbox/daemons.ts';
import { afterFile } from '../support/after-file.ts';
import type { Certificate } from '../support/certificates.ts';

/**
 * Proxies and fronts on loopback, for one test file. Whatever address a client asks a proxy for, it is joined to this
 * control plane or to our own plain front, so no name is ever looked up. Each gives its `host:port`.
 */
export function serversBefore(plane: ControlPlane) {
  const port = Number(new URL(plane.server).port);
  const closers: (() => unknown)[] = [];
  afterFile(() => closers.forEach((close) => close()));

  async function serve(server: net.Server) {
    server.on('connection', (socket) => closers.push(() => socket.destroy()));
    closers.push(() => server.close());
    return `127.0.0.1:${await listen(server)}`;
  }

  function join(client: Duplex, upstream: Duplex = net.connect(port, '127.0.0.1')) {
    client.pipe(upstream).pipe(client);
    for (const end of [client, upstream]) end.on('error', () => [client, upstream].map((each) => each.destroy()));
  }

  /** As `kubectl proxy` does: plain HTTP in, with a credential of its own out. */
  const forwardAs = (token: string) => (request: http.IncomingMessage, response: http.ServerResponse) => {
    const { pathname, search } = new URL(request.url!, plane.server);
    const { host: _host, ...headers } = request.headers;
    const options = {
      method: request.method,
      ca: plane.tls.cert,
      headers: { authorization: `Bearer ${token}`, ...headers },
    };
    const url = plane.server + pathname.replace('/k8s/clusters/local', '') + search;
    request.pipe(
      https.request(url, options, (reply) => reply.pipe(response.writeHead(reply.statusCode!, reply.headers))),
    );
  };

  return {
    plainFront: (token: string) => serve(http.createServer(forwardAs(token))),

    /** Ends TLS with this chain of certificates, the first of them its own. */
    tlsFront: (...chain: Certificate[]) =>
      serve(
        tls.createServer({ cert: chain.map(({ cert }) => cert).join('\n'), key: chain[0]!.private }, (socket) =>
          join(socket, tls.connect(port, '127.0.0.1', { ca: plane.tls.cert })),
        ),
      ),

    /** Like Squid, it forwards plain HTTP and refuses a tunnel to port 80. `targets` gains each tunnel's. */
    httpProxy({ login, tls: secure, targets = [] }: { login?: string; tls?: tls.TlsOptions; targets?: string[] } = {}) {
      const isAllowed = ({ headers }: http.IncomingMessage) =>
        !login || headers['proxy-authorization'] === `Basic ${btoa(login)}`;
      const server: http.Server = secure ? https.createServer(secure) : http.createServer();
      server.on('request', (request, response) => {
        if (isAllowed(request) && request.url!.startsWith('http://'))
          forwardAs(plane.tokens.caretaker)(request, response);
        else response.writeHead(407).end();
      });
      server.on('connect', (request, socket) => {
        const isTarget = /^(\[[\da-f:]+\]|[\w.-]+):(?!80$)\d+$/.test(request.url!);
        const status = !isAllowed(request) ? 407 : isTarget ? 200 : 403;
        socket.on('error', () => undefined).write(`HTTP/1.1 ${status} ${http.STATUS_CODES[status]}\r\n\r\n`);
        if (status !== 200) return void socket.end();
        targets.push(request.url!);
        join(socket);
      });
      return serve(server);
    },

    /** `targets` gains the type of each address that is asked for. */
    socksProxy({ login, targets = [] }: { login?: string; targets?: string[] } = {}) {
      const converse = async (socket: net.Socket) => {
        const ask = (...reply: number[]) =>
          new Promise<Buffer>((resolve) => socket.once('data', resolve).write(Buffer.from(reply)));
        await ask();
        let request = await ask(5, login ? 2 : 0);
        if (login) {
          const end = 2 + request[1]!;
          if (`${request.toString('utf8', 2, end)}:${request.toString('utf8', end + 1)}` !== login)
            return void socket.end(Buffer.from([1, 1]));
          request = await ask(1, 0);
        }
        targets.push(request[3] === 3 ? 'name' : 'address');
        socket.write(Buffer.from([5, 0, 0, 1, 0, 0, 0, 0, 0, 0]));
        join(socket);
      };
      return serve(net.createServer((socket) => void converse(socket.on('error', () => undefined))));
    },
  };
}
