import http from 'node:http';
import https from 'node:https';
import net from 'node:net';
import { expect, onTestFinished, test } from 'vitest';
import { listen } from '../../lib/sandbox/daemons.ts';
import { issue } from '../support/certificates.ts';
import { cli } from '../support/cli.ts';
import { SECRET } from '../support/receivers.ts';
import { scratchFile } from '../support/scratch.ts';

const HOST = 'hooks.example.test';
const CONFIG = `state: store
clusters: [{ name: a, kubeconfig: {} }]
notify: [{ name: ops, type: slack, url: { env: CARETAKER_WEBHOOK_OPS } }]`;

test('a message goes through the tunnel of HTTPS_PROXY, and a refusal names the proxy and not the URL', async () => {
  const { cert, private: key } = await issue(HOST, [{ name: 'subjectAltName', altNames: [{ type: 2, value: HOST }] }]);
  const seen: unknown[] = [];
  const webhook = https.createServer({ cert, key }, (request, response) => {
    seen.push(request.url);
    response.end('ok');
  });
  const webhookPort = await listen(webhook);
  // Whatever name it is asked for, the proxy joins the client to that server, so no name is looked up.
  const proxy = http.createServer().on('connect', (request, socket) => {
    socket.on('error', () => undefined);
    if (request.headers['proxy-authorization'] !== `Basic ${btoa('user:pass')}`)
      return void socket.end('HTTP/1.1 407 Proxy Authentication Required\r\n\r\n');
    seen.push(request.url);
    socket.write('HTTP/1.1 200 OK\r\n\r\n');
    socket.pipe(net.connect(webhookPort, '127.0.0.1').on('error', () => undefined)).pipe(socket);
  });
  const address = `127.0.0.1:${await listen(proxy)}`;
  onTestFinished(() => [proxy, webhook].forEach((server) => server.close().closeAllConnections()));

  const sendAs = (login: string) =>
    cli(['notify', 'test', 'ops', '--config', scratchFile('fleet.yaml', CONFIG)], {
      env: {
        CARETAKER_WEBHOOK_OPS: `https://${HOST}/${SECRET}`,
        HTTPS_PROXY: `http://${login}@${address}`,
        NO_PROXY: '',
        no_proxy: '',
        NODE_EXTRA_CA_CERTS: scratchFile('ca.pem', cert),
      },
    });
  expect([await sendAs('user:pass'), seen]).toMatchObject([{ status: 0 }, [`${HOST}:443`, `/${SECRET}`]]);
  const refused = await sendAs('user:wrong');
  expect(refused).toMatchObject({ status: 1, stderr: expect.stringContaining(`through the proxy ${address}`) });
  expect(refused.stderr).not.toMatch(/s3cr3t|hooks\.|wrong/);
});
