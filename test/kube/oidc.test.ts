import { generateKeyPairSync, randomUUID, sign } from 'node:crypto';
import { appendFileSync, chmodSync, readFileSync, rmSync, statSync, symlinkSync } from 'node:fs';
import https from 'node:https';
import { text } from 'node:stream/consumers';
import { generate } from 'selfsigned';
import { beforeEach, expect, test } from 'vitest';
import { parse, stringify } from 'yaml';
import { resolveEndpoint } from '../../lib/fleet/endpoints.ts';
import { Connection } from '../../lib/kube/connection.ts';
import { listen } from '../../lib/sandbox/daemons.ts';
import { waitFor } from '../../lib/sandbox/wait.ts';
import { afterFile } from '../support/after-file.ts';
import { startBed } from '../support/bed.ts';
import { startCli } from '../support/cli.ts';
import { scratchFile } from '../support/scratch.ts';

const CLIENT = { id: 'kubectl', secret: 'canary s&cret' };
const keys = generateKeyPairSync('rsa', { modulusLength: 2048 });
const tls = await generate([{ name: 'commonName', value: 'issuer' }], {
  algorithm: 'sha256',
  extensions: [{ name: 'subjectAltName', altNames: [{ type: 7, ip: '127.0.0.1' }] }],
});

/** Each refresh token works once, as with Dex. */
const newIssuer = () => ({
  refreshToken: 'canary-1',
  renewals: 0,
  wantsSecretIn: 'header',
  beforeReply: async () => {},
});
let issuer = newIssuer();
beforeEach(() => void (issuer = newIssuer()));

function isOurClient(form: URLSearchParams, authorization = '') {
  if (issuer.wantsSecretIn === 'header') {
    const [id, secret] = atob(authorization.replace('Basic ', '')).split(':').map(decodeURIComponent);
    return id === CLIENT.id && secret === CLIENT.secret;
  }
  const secret = issuer.wantsSecretIn === 'body' ? CLIENT.secret : null;
  return form.get('client_id') === CLIENT.id && form.get('client_secret') === secret;
}

function answer(path: string | undefined, form: URLSearchParams, authorization: string | undefined) {
  if (path === '/.well-known/openid-configuration') {
    return { issuer: url, token_endpoint: `${url}/token`, jwks_uri: `${url}/keys` };
  }
  if (path === '/keys') return { keys: [{ ...keys.publicKey.export({ format: 'jwk' }), alg: 'RS256', use: 'sig' }] };
  const isRefresh = form.get('grant_type') === 'refresh_token' && form.get('refresh_token') === issuer.refreshToken;
  if (!isRefresh || !isOurClient(form, authorization)) return { error: `invalid_grant ${form.get('refresh_token')}` };
  issuer.renewals++;
  issuer.refreshToken = randomUUID();
  return { id_token: idToken(3600), refresh_token: issuer.refreshToken };
}

const server = https.createServer({ cert: tls.cert, key: tls.private }, (request, response) => {
  void text(request).then(async (body) => {
    const reply = answer(request.url, new URLSearchParams(body), request.headers.authorization);
    if ('id_token' in reply) await issuer.beforeReply();
    response.writeHead('error' in reply ? 400 : 200, { 'content-type': 'application/json' }).end(JSON.stringify(reply));
  });
});
const url = `https://127.0.0.1:${await listen(server)}`;
afterFile(() => void server.close());

const { plane } = await startBed({
  apiServerFlags: { 'oidc-issuer-url': url, 'oidc-client-id': CLIENT.id, 'oidc-ca-file': scratchFile('ca', tls.cert) },
});

function idToken(secondsLeft: number) {
  const claims = { iss: url, aud: CLIENT.id, sub: 'operator', exp: Math.floor(Date.now() / 1000) + secondsLeft };
  const signed = [{ alg: 'RS256' }, claims]
    .map((part) => Buffer.from(JSON.stringify(part)).toString('base64url'))
    .join('.');
  return `${signed}.${sign('sha256', Buffer.from(signed), keys.privateKey).toString('base64url')}`;
}

function kubeconfig(changes: object = {}) {
  const config = {
    'idp-issuer-url': url,
    'idp-certificate-authority-data': btoa(tls.cert),
    'client-id': CLIENT.id,
    'client-secret': CLIENT.secret,
    'id-token': idToken(-60),
    'refresh-token': 'canary-1',
    ...changes,
  };
  return `# A note.\n${stringify({
    'current-context': 'main',
    contexts: [{ name: 'main', context: { cluster: 'main', user: 'main' } }],
    clusters: [{ name: 'main', cluster: { server: plane.server, 'certificate-authority-data': btoa(plane.tls.cert) } }],
    users: [
      { name: 'other', user: { token: 'untouched' } },
      { name: 'main', user: { 'auth-provider': { name: 'oidc', config } } },
    ],
  })}`;
}

const connect = async (source: object, env = {}) =>
  new Connection(await resolveEndpoint(source, { env, hosted: false }));

/** Only someone who is signed in may read `/api`. */
async function signIn(connection: Connection) {
  return (await connection.send({ what: 'read /api', path: '/api', signal: new AbortController().signal })).status;
}

// The API server fetches the issuer's keys some seconds after it starts.
const probe = await connect({ path: scratchFile('config', kubeconfig({ 'id-token': idToken(3600) })) });
await waitFor("the issuer's keys", () => signIn(probe).catch(() => false));

test('a token that is still good is used, and its file is left alone', async () => {
  const original = kubeconfig({ 'id-token': idToken(3600) });
  const path = scratchFile('config', original);
  expect([await signIn(await connect({ path })), issuer.renewals]).toEqual([200, 0]);
  expect(readFileSync(path, 'utf8')).toBe(original);
});

test.each([
  ['header', {}],
  ['body', {}],
  ['neither', { 'client-secret': undefined, 'id-token': undefined }],
])('an expired one is renewed once for many clusters, and saved; secret in: %s', async (wantsSecretIn, changes) => {
  issuer.wantsSecretIn = wantsSecretIn;
  const original = kubeconfig(changes);
  const path = scratchFile('config', Buffer.from(`\uFEFF${original}`, 'utf16le'));
  const connections = await Promise.all([1, 2, 3].map(() => connect({ path })));
  expect([await Promise.all(connections.map(signIn)), issuer.renewals]).toEqual([[200, 200, 200], 1]);

  const saved = readFileSync(path, 'utf8');
  const expected = parse(original);
  Object.assign(expected.users[1].user['auth-provider'].config, {
    'id-token': expect.stringMatching(/^eyJ/),
    'refresh-token': issuer.refreshToken,
  });
  expect([parse(saved), saved.split('\n')[0]]).toEqual([expected, '# A note.']);
});

test.each([
  [{ 'refresh-token': 'canary-revoked' }, 'its issuer answered 400 with no id token. Sign in again'],
  [{ 'refresh-token': undefined }, 'it takes idp-issuer-url, client-id and refresh-token'],
  [{ 'idp-certificate-authority-data': undefined }, 'Cannot renew the OIDC token: the TLS handshake'],
  [{ 'idp-issuer-url': url.replace('https', 'http') }, 'The idp-issuer-url is not a valid address'],
])('with %j the cause is named, no token is quoted, and the file stays', async (changes, words) => {
  const original = kubeconfig(changes);
  const path = scratchFile('config', original);
  const message = await signIn(await connect({ path })).then(String, String);
  expect(message).toContain(words);
  expect(message).not.toContain('canary');
  expect(readFileSync(path, 'utf8')).toBe(original);
});

test('saving keeps a link, the mode, a second document and an edit made meanwhile', async () => {
  const file = scratchFile('config', `${kubeconfig()}---\nsecond: document\n`);
  chmodSync(file, 0o600);
  symlinkSync(file, `${file}.link`);
  issuer.beforeReply = async () => appendFileSync(file, 'edited: meanwhile\n');
  expect(await signIn(await connect({ path: `${file}.link` }))).toBe(200);
  expect(readFileSync(file, 'utf8')).toContain(`${issuer.refreshToken}\n---\nsecond: document\nedited: meanwhile\n`);
  expect(statSync(file).mode & 0o777).toBe(0o600);
});

test('Ctrl-C in mid-renewal still saves the new token', async () => {
  const path = scratchFile('config', kubeconfig());
  const { child, output, ended } = startCli(['sweep', 'expiry', '--kubeconfig', path]);
  issuer.beforeReply = async () => {
    child.kill('SIGINT');
    await waitFor('the run to be reported', () => output.stdout.includes('failed'));
  };
  expect(await ended).toMatchObject({ status: 1 });
  expect([issuer.renewals, readFileSync(path, 'utf8').includes(issuer.refreshToken)]).toEqual([1, true]);
});

test('a refresh token is not spent when its successor could not be saved', async () => {
  const fromVariable = await connect({ env: 'CONFIG' }, { CONFIG: kubeconfig() });
  await expect(signIn(fromVariable)).rejects.toThrow('only a kubeconfig in a file');
  const path = scratchFile('config', kubeconfig());
  const fromFile = await connect({ path });
  rmSync(path);
  await expect(signIn(fromFile)).rejects.toThrow('Cannot read');
  expect(issuer.renewals).toBe(0);
});
