import { execFile, spawnSync } from 'node:child_process';
import { readFileSync, writeFileSync } from 'node:fs';
import path from 'node:path';
import { describe, expect, test } from 'vitest';
import { stringify } from 'yaml';
import * as z from 'zod';
import { resolveEndpoint } from '../../lib/fleet/endpoints.ts';
import { Connection } from '../../lib/kube/connection.ts';
import { Admin } from '../../lib/sandbox/admin.ts';
import { startBed } from '../support/bed.ts';
import { AUTHORITY, FOR_LOOPBACK, issue } from '../support/certificates.ts';
import { CLI, cli } from '../support/cli.ts';
import { findKubectl } from '../support/kubectl.ts';
import { scratchFile, scratchFolder } from '../support/scratch.ts';
import { serversBefore } from './servers.ts';

const client = await issue('by-certificate', [{ name: 'extKeyUsage', clientAuth: true }]);
// The server makes a certificate of its own, with RSA, as most clusters have.
const { plane } = await startBed({
  tls: undefined,
  apiServerFlags: { 'client-ca-file': scratchFile('ca.crt', client.cert) },
});
const servers = serversBefore(plane);
const root = await issue('root', AUTHORITY);
const [intermediate, sibling] = [await issue('ours', AUTHORITY, root), await issue('sibling', AUTHORITY, root)];
const leaf = await issue('leaf', FOR_LOOPBACK, intermediate);
const front = `https://${await servers.tlsFront(leaf, intermediate)}`;
const token = plane.tokens.admin;
const CLUSTER = { server: plane.server, 'certificate-authority-data': btoa(plane.tls.cert) };

function kubeconfig(user: object, cluster: object = {}) {
  return {
    'current-context': 'main',
    contexts: [{ name: 'main', context: { cluster: 'main', user: 'main' } }],
    clusters: [{ name: 'main', cluster: { ...CLUSTER, ...cluster } }],
    users: [{ name: 'main', user }],
  };
}

/** Writes a kubeconfig, with other files beside it. */
function save(config: object, beside: Record<string, string> = {}) {
  const file = scratchFile('config', stringify(config));
  for (const [name, text] of Object.entries(beside))
    writeFileSync(path.join(path.dirname(file), name), text, { mode: 0o700 });
  return file;
}

async function connect(source: object, { env = {}, hosted = false } = {}) {
  const admin = new Admin(new Connection(await resolveEndpoint(source, { env, hosted })));
  const review = z.object({
    status: z.object({ userInfo: z.object({ username: z.string(), groups: z.array(z.string()) }) }),
  });
  const request = {
    what: 'ask who we are',
    method: 'POST' as const,
    path: '/apis/authentication.k8s.io/v1/selfsubjectreviews',
    body: {},
  };
  return async () => (await admin.send(review, request)).status.userInfo;
}

const whoAmI = async (file: string) => (await (await connect({ path: file }))()).username;

const CERTIFICATE = { 'client-certificate-data': btoa(client.cert), 'client-key-data': btoa(client.private) };
const NO_AUTHORITY = { 'certificate-authority-data': null };

describe.concurrent('kubectl and the built CLI agree', async () => {
  // No user here may list namespaces, so the API server's refusal tells who it took the CLI for.
  const plain = { token: plane.tokens.caretaker };
  const [USER, REFUSED] = ['caretaker', 'no one'];
  type Setup = string | { file?: string; env?: Record<string, string>; wrapper?: string[] };

  async function judge(setup: Setup) {
    const { file, env, wrapper = [] } = typeof setup === 'string' ? ({ file: setup } as Exclude<Setup, string>) : setup;
    const options = { env: { HOME: scratchFolder(), ...env } };
    const flags = file ? ['--kubeconfig', file] : [];
    const run = (...command: string[]) =>
      new Promise<string>((resolve) => {
        const [program, ...args] = [...wrapper, ...command, ...flags];
        execFile(program!, args, { env: { ...process.env, ...options.env } }, (_, stdout, stderr) =>
          resolve(stdout + stderr),
        ).stdin!.end();
      });
    const kubectl = await findKubectl();
    const theirs = await run(kubectl, 'auth', 'whoami', '-o', 'jsonpath=<{.status.userInfo.username}>');
    const sweep = ['sweep', 'stuck-namespaces', '-o', 'json'];
    const ours =
      wrapper.length > 0
        ? await run(process.execPath, CLI, ...sweep)
        : await cli([...sweep, ...flags], options).then(({ stdout, stderr }) => stdout + stderr);
    const users = {
      kubectl: /^<(.+?)>/.exec(theirs)?.[1] ?? REFUSED,
      caretaker: /User \\"(.+?)\\" cannot list/.exec(ours)?.[1] ?? REFUSED,
    };
    return { users, output: `${theirs}\n${ours}` };
  }

  const withCluster = (cluster: object, user: object = plain) => save(kubeconfig(user, cluster));
  const DAMAGED = '-----BEGIN CERTIFICATE-----\nAAAA\n-----END CERTIFICATE-----';
  const trustingOnly = (...bundle: string[]) => withCluster({ 'certificate-authority-data': btoa(bundle.join('\n')) });
  const besides = (section: 'users' | 'clusters' | 'contexts', ...entries: unknown[]) => {
    const config = kubeconfig(plain);
    return save({ ...config, [section]: [...entries, ...config[section]] });
  };
  const apiVersion = 'client.authentication.k8s.io/v1';
  const exec = { apiVersion, command: './plugin', interactiveMode: 'Never' };
  const credential = (status: object) => ({ apiVersion, kind: 'ExecCredential', status });
  const printing = (output: string, more: object = {}, check = 'true') =>
    save(kubeconfig({ exec: { ...exec, ...more } }), {
      plugin: `#!/bin/sh\n${check} && cat "$0.out"`,
      'plugin.out': output,
    });

  const [plainFront, adminFront] = [await servers.plainFront(plain.token), await servers.plainFront(token)];
  const [LOGIN, IN_URL] = ['ops:p@ss word', 'ops:p%40ss%20word'];
  const proxies = {
    http: await servers.httpProxy(),
    guarded: await servers.httpProxy({ login: LOGIN }),
    https: await servers.httpProxy({ tls: plane.tls }),
    mutual: await servers.httpProxy({ tls: { ...plane.tls, ca: client.cert, requestCert: true } }),
    stranger: await servers.httpProxy({ tls: { cert: leaf.cert, key: leaf.private } }),
    socks: await servers.socksProxy(),
    guardedSocks: await servers.socksProxy({ login: LOGIN }),
  };
  // Only a proxy is ever asked for these, and it answers with our own control plane.
  const BY_NAME = { server: 'https://kubernetes.default' };
  const BY_IPV6 = { server: 'https://[::1]:6443', 'tls-server-name': 'kubernetes.default' };
  const through = (proxy: string, cluster: object = BY_NAME, user?: object) =>
    withCluster({ ...cluster, 'proxy-url': proxy }, user);

  function onOurPath() {
    const given = { command: 'plugin', env: [{ name: 'PATH', value: '/usr/bin:/bin' }] };
    const file = printing(JSON.stringify(credential(plain)), given);
    return { file, env: { PATH: path.dirname(file) } };
  }

  function merged() {
    const { users, ...withoutUsers } = kubeconfig({ tokenFile: 'token' });
    const rival = { ...kubeconfig({ token: 'wrong' }, { server: front }), 'current-context': 'other' };
    const files = [`${save({})}.missing`, save(withoutUsers), save({ users }, plain), save(rival)];
    return { env: { KUBECONFIG: files.join(path.delimiter) } };
  }

  test.for<[string, Setup, string]>([
    ['a token', withCluster({}), USER],
    ['a wrong token', withCluster({}, { token: 'wrong' }), REFUSED],
    ['a token file beside it', save(kubeconfig({ tokenFile: 'token' }), { token: `${plain.token}\n` }), USER],
    ['a token, and a token file that is missing', withCluster({}, { ...plain, tokenFile: 'absent' }), USER],
    ['a stale token, and a token file', save(kubeconfig({ token: 'stale', tokenFile: 'token' }), plain), USER],
    ['certificate data', withCluster({}, CERTIFICATE), 'by-certificate'],
    [
      'certificate files beside it',
      save(
        kubeconfig(
          { 'client-certificate': 'crt', 'client-key': './key' },
          { ...NO_AUTHORITY, 'certificate-authority': 'ca' },
        ),
        { crt: client.cert, key: client.private, ca: plane.tls.cert },
      ),
      'by-certificate',
    ],
    [
      'impersonation',
      withCluster({}, { token, as: 'auditor', 'as-groups': ['a', 'b'], 'as-user-extra': { none: null } }),
      'auditor',
    ],
    ['impersonation of a name beyond ASCII', withCluster({}, { token, as: 'josé', 'as-groups': ['开发'] }), 'josé'],
    ['no TLS check', withCluster({ 'certificate-authority-data': '', 'insecure-skip-tls-verify': true }), USER],
    ['a TLS server name', withCluster({ 'tls-server-name': 'kubernetes.default' }), USER],
    ['the wrong TLS server name', withCluster({ 'tls-server-name': 'elsewhere.example' }), REFUSED],
    [
      'an intermediate authority',
      withCluster({ server: front, 'certificate-authority-data': btoa(intermediate.cert) }),
      USER,
    ],
    [
      "that authority's sibling",
      withCluster({ server: front, 'certificate-authority-data': btoa(sibling.cert) }),
      REFUSED,
    ],
    [
      "the system's authority",
      { file: withCluster(NO_AUTHORITY), env: { SSL_CERT_FILE: scratchFile('ca', plane.tls.cert) } },
      USER,
    ],
    ['a damaged authority before the right one', trustingOnly(DAMAGED, plane.tls.cert), USER],
    ['damaged authorities alone', trustingOnly(DAMAGED, DAMAGED), REFUSED],
    ['no authority that knows the server', withCluster(NO_AUTHORITY), REFUSED],
    ['a server with a trailing slash', withCluster({ server: `${plane.server}/` }), USER],
    ['a server with a query', withCluster({ server: `${plane.server}/?a=1#b` }), USER],
    ['a server with a path', withCluster({ server: `http://${plainFront}/k8s/clusters/local` }), USER],
    ['a plain server with no scheme', withCluster({ ...NO_AUTHORITY, server: plainFront }, {}), USER],
    ['a plain server, which gets no token', withCluster({ server: `http://${plainFront}` }, { token }), USER],
    [
      'a plain server, and impersonation',
      withCluster({ server: `http://${adminFront}` }, { as: 'auditor' }),
      'auditor',
    ],

    ['JSON', scratchFile('config', JSON.stringify(kubeconfig(plain), undefined, '\t')), USER],
    [
      'UTF-16 with CRLF',
      scratchFile('config', Buffer.from(`\uFEFF${stringify(kubeconfig(plain)).replaceAll('\n', '\r\n')}`, 'utf16le')),
      USER,
    ],
    ['several files, one of them missing, of which the first to define a name wins', merged(), USER],
    ['an unused user with no name', besides('users', { user: { token: 'unused' } }), USER],
    [
      'unused users that are half written',
      besides(
        'users',
        null,
        { name: 'a', user: { exec: { apiVersion: null, args: [null], env: [{ value: 'x' }, null] } } },
        { name: 'b', user: { 'auth-provider': { config: null }, 'as-groups': [null] } },
      ),
      USER,
    ],
    [
      'an unused cluster that is half written',
      besides('clusters', { name: null, cluster: { extensions: [{}] } }),
      USER,
    ],
    ['an unused context that is empty', besides('contexts', {}), USER],
    [
      'a context whose user has no entry',
      save({ ...kubeconfig({}, { server: `http://${plainFront}` }), users: null }),
      USER,
    ],
    [
      'a context and a user that both lack the name',
      save({ ...kubeconfig({}), contexts: [{ name: 'main', context: { cluster: 'main' } }], users: [{ user: plain }] }),
      USER,
    ],

    [
      'a plugin that prints nulls',
      printing(
        JSON.stringify(
          credential({ ...plain, clientCertificateData: null, clientKeyData: null, expirationTimestamp: null }),
        ),
      ),
      USER,
    ],
    [
      'a plugin that prints a certificate and a null token',
      printing(
        JSON.stringify(credential({ token: null, clientCertificateData: client.cert, clientKeyData: client.private })),
      ),
      'by-certificate',
    ],
    ['a plugin that prints YAML', printing(stringify(credential(plain))), USER],
    ['a plugin that prints a byte order mark', printing(`\uFEFF${JSON.stringify(credential(plain))}\r\n`), USER],
    ['a plugin on our PATH, and not on the PATH that it is given', onOurPath(), USER],
    ['a plugin that prints no credential', printing(JSON.stringify(credential({}))), REFUSED],
    [
      'a plugin whose arguments and variables have spaces',
      printing(
        JSON.stringify(credential(plain)),
        { args: [' a ', ''], env: [{ name: 'B', value: ' b ' }] },
        '[ "$#$1$B" = "2 a  b " ]',
      ),
      USER,
    ],

    ['an HTTP proxy', through(`http://${proxies.http}`), USER],
    ['an HTTP proxy with a password', through(`http://${IN_URL}@${proxies.guarded}`), USER],
    ['an HTTP proxy with the wrong password', through(`http://ops:wrong@${proxies.guarded}`), REFUSED],
    ['an HTTP proxy to an IPv6 address', through(`http://${proxies.http}`, BY_IPV6), USER],
    [
      'an HTTP proxy to a name that the certificate lacks',
      through(`http://${proxies.http}`, { server: 'https://other.invalid' }),
      REFUSED,
    ],
    [
      'an HTTP proxy to a plain server',
      through(`http://${IN_URL}@${proxies.guarded}`, { server: 'http://kubernetes.default' }),
      USER,
    ],
    ["an HTTPS proxy under the kubeconfig's authority", through(`https://${proxies.https}`), USER],
    [
      'an HTTPS proxy that wants the client certificate',
      through(`https://${proxies.mutual}`, BY_NAME, CERTIFICATE),
      'by-certificate',
    ],
    ['an HTTPS proxy that nothing vouches for', through(`https://${proxies.stranger}`), REFUSED],
    [
      'that proxy with no TLS check',
      through(`https://${proxies.stranger}`, { ...BY_NAME, ...NO_AUTHORITY, 'insecure-skip-tls-verify': true }),
      USER,
    ],
    ['a SOCKS proxy', through(`socks5://${proxies.socks}`), USER],
    ['a SOCKS proxy to an IPv6 address', through(`socks5://${proxies.socks}`, BY_IPV6), USER],
    ['a SOCKS proxy with a password', through(`socks5://${IN_URL}@${proxies.guardedSocks}`), USER],
    ['HTTPS_PROXY with no scheme', { file: withCluster(BY_NAME), env: { HTTPS_PROXY: proxies.http } }, USER],
    [
      'https_proxy with socks5h',
      { file: withCluster(BY_NAME), env: { https_proxy: `socks5h://${proxies.socks}` } },
      USER,
    ],
    [
      'proxy-url beside HTTPS_PROXY and NO_PROXY',
      { file: through(`http://${proxies.http}`), env: { HTTPS_PROXY: proxies.guarded, NO_PROXY: '*' } },
      USER,
    ],
    ['HTTPS_PROXY and a server on loopback', { file: withCluster({}), env: { HTTPS_PROXY: proxies.guarded } }, USER],
  ])('on %s', async ([, setup, user]) => {
    const { users, output } = await judge(setup);
    expect(users, output).toEqual({ kubectl: user, caretaker: user });
    expect(output).not.toMatch(/^ +at .*:\d+:\d+|Warning:/m);
  });

  // The account's path is fixed, so each program gets a mount namespace of its own, as in a pod.
  const PRIVATE_MOUNTS = ['--map-root-user', '--mount'];
  test.runIf(spawnSync('unshare', [...PRIVATE_MOUNTS, 'mount', '-t', 'tmpfs', 'none', '/var/run']).status === 0)(
    "on a pod's service account, where there is no kubeconfig",
    async () => {
      const account = path.dirname(save({}, { ...plain, 'ca.crt': plane.tls.cert, namespace: 'ops' }));
      const home = '/var/run/secrets/kubernetes.io';
      const script = `mount -t tmpfs none /var/run && mkdir -p ${home} && cp -r "$0" ${home}/serviceaccount && exec "$@"`;
      const { hostname, port } = new URL(plane.server);
      const { users, output } = await judge({
        env: { KUBERNETES_SERVICE_HOST: hostname, KUBERNETES_SERVICE_PORT: port },
        wrapper: ['unshare', ...PRIVATE_MOUNTS, 'sh', '-c', script, account],
      });
      expect(users, output).toEqual({ kubectl: USER, caretaker: USER });
      expect(output).toContain('"cluster": "in-cluster"');
    },
  );

  test('except that an HTTPS proxy with an ordinary certificate works only with the CLI', async () => {
    const env = { NODE_EXTRA_CA_CERTS: scratchFile('ca', intermediate.cert + '\n' + root.cert) };
    const { users, output } = await judge({ file: through(`https://${proxies.stranger}`), env });
    expect(users, output).toEqual({ kubectl: REFUSED, caretaker: USER });
  });
});

test('an impersonated name beyond ASCII is the same on a request that has a body', async () => {
  expect(await whoAmI(save(kubeconfig({ token, as: 'josé' })))).toBe('josé');
});

test.each([
  ['the gcp auth provider', kubeconfig({ 'auth-provider': { name: 'gcp', config: { 'access-token': token } } })],
  ['the azure auth provider', kubeconfig({ 'auth-provider': { name: 'azure', config: { 'access-token': token } } })],
  ['a TLS server with no scheme', kubeconfig({ token }, { server: plane.server.replace('https://', '') })],
])('a kubeconfig with %s signs in, though kubectl no longer takes it', async (_form, config) => {
  expect(await whoAmI(save(config))).toBe('admin');
});

describe('an exec plugin', () => {
  function plugin(body: string, exec: object = {}) {
    const script = `#!${process.execPath}\nimport('node:fs').then((fs) => {
      fs.appendFileSync(process.argv[1] + '.calls', process.env.KUBERNETES_EXEC_INFO + '\\n');
      const calls = fs.readFileSync(process.argv[1] + '.calls', 'utf8').trim().split('\\n').length;
      const give = (status) => console.log(JSON.stringify({ kind: 'ExecCredential', status }));
      ${body}
    });`;
    const settings = {
      apiVersion: 'client.authentication.k8s.io/v1',
      command: './plugin',
      args: null,
      env: null,
      ...exec,
    };
    const file = save(kubeconfig({ exec: settings }), { plugin: script });
    const calls = () =>
      readFileSync(path.join(path.dirname(file), 'plugin.calls'), 'utf8')
        .trim()
        .split('\n')
        .map((line) => JSON.parse(line));
    return { file, calls };
  }

  test('runs once for many requests, with its arguments, variables and KUBERNETES_EXEC_INFO', async () => {
    const exec = {
      args: [token.slice(0, 9)],
      env: [{ name: 'REST', value: token.slice(9) }],
      provideClusterInfo: true,
    };
    const { file, calls } = plugin('give({ token: process.argv[2] + process.env.REST })', exec);
    const ask = await connect({ path: file });
    expect((await Promise.all([ask(), ask(), ask()])).map(({ username }) => username)).toEqual([
      'admin',
      'admin',
      'admin',
    ]);
    expect(calls()).toMatchObject([
      {
        apiVersion: 'client.authentication.k8s.io/v1',
        spec: { interactive: false, cluster: { server: plane.server } },
      },
    ]);
  });

  test('runs again after a 401, and after its token expires', async () => {
    const { file, calls } = plugin(
      `give(calls === 1 ? { token: 'revoked' } : { token: '${token}', expirationTimestamp: '2020-01-01T00:00:00Z' })`,
    );
    const ask = await connect({ path: file });
    await ask();
    await ask();
    expect(calls()).toHaveLength(3);
  });

  test.each([
    ["console.log('canary')", {}, /^The credential plugin "\.\/plugin" printed no ExecCredential[^"]*again\.$/],
    [
      "console.log('canary'); process.exit(3)",
      {},
      /^The credential plugin "\.\/plugin" ended with status 3\. Run it by hand, and sign in again\.$/,
    ],
    [
      '',
      { command: './absent', installHint: 'Run\naz aks install-cli.' },
      /could not start \(ENOENT\)\. Run az aks install-cli\.$/,
    ],
  ])('that fails is named, and its output is not quoted: %s', async (body, exec, message) => {
    await expect(whoAmI(plugin(body, exec).file)).rejects.toThrow(message);
  });
});

test.each([
  ['http', (targets: string[]) => servers.httpProxy({ targets }), 'kubernetes.default:443'],
  ['socks5', (targets: string[]) => servers.socksProxy({ targets }), 'name'],
])('a %s proxy resolves the name, and carries every request through one tunnel', async (scheme, start, target) => {
  const targets: string[] = [];
  const cluster = { server: 'https://kubernetes.default', 'proxy-url': `${scheme}://${await start(targets)}` };
  const ask = await connect({ path: save(kubeconfig({ token }, cluster)) });
  expect([(await ask()).username, (await ask()).username, targets]).toEqual(['admin', 'admin', [target]]);
});

const guardedProxy = await servers.httpProxy({ login: 'ops:right' });

test.each<[string, () => string, RegExp]>([
  [
    'bad YAML',
    () => scratchFile('config', 'users:\n- user:\n    token: "canary\n  x: ['),
    /is not valid YAML at line \d\. Fix that line, or fetch a new kubeconfig\.$/,
  ],
  [
    'a bad value',
    () => save(kubeconfig({ token: ['canary'] })),
    /has a bad value at users\.0\.user\.token\. Check it with "kubectl config view", or fetch a new one\.$/,
  ],
  [
    'an unknown context',
    () => save({ ...kubeconfig({ token }), 'current-context': 'mian' }),
    /no context "mian".*Did you mean "main"/,
  ],
  [
    'a missing certificate file',
    () => save(kubeconfig({ 'client-certificate': 'absent' })),
    /Cannot read .*absent \(ENOENT\)/,
  ],
  [
    'the wrong authority',
    () => save(kubeconfig({ token }, { 'certificate-authority-data': btoa(client.cert) })),
    /TLS handshake .* certificate authority/,
  ],
  [
    'a key that is no key',
    () => save(kubeconfig({ 'client-certificate-data': btoa(client.cert), 'client-key-data': btoa('canary') })),
    /^Cannot ask who we are: .*client certificate\.$/,
  ],
  ['a token with a line break', () => save(kubeconfig({ token: 'can\nary' })), /^Cannot ask who we are: .*token/],
  [
    "a proxy's wrong password",
    () => save(kubeconfig({ token }, { 'proxy-url': `http://ops:canary@${guardedProxy}` })),
    /^Cannot reach [\d.:]+ through its proxy: [\d.:]+ answered 407\. Check the user name and password in the proxy's address\.$/,
  ],
  [
    'a bare % in that password',
    () => save(kubeconfig({ token }, { 'proxy-url': `http://ops:canary%@${guardedProxy}` })),
    /^The proxy for [\d.:]+ is not a valid address\. Write it as http:..HOST:PORT, with any password percent-encoded\.$/,
  ],
  ['a plugin with no command', () => save(kubeconfig({ exec: {} })), /user "main" has no command/],
  [
    'the wrong server name',
    () => save(kubeconfig({ token }, { 'tls-server-name': 'elsewhere.example' })),
    /TLS handshake/,
  ],
])('%s is refused with its fix, and no credential is quoted', async (_fault, file, message) => {
  await expect(whoAmI(file())).rejects.toThrow(message);
});

test.each([
  { exec: { command: 'true' } },
  { 'auth-provider': { name: 'oidc' } },
  { tokenFile: 'token' },
  { 'client-key': 'key' },
])('in Azure a kubeconfig may not use %j', async (user) => {
  const env = { CARETAKER_KUBECONFIG_A: stringify(kubeconfig(user)) };
  await expect(connect({ env: 'CARETAKER_KUBECONFIG_A' }, { env, hosted: true })).rejects.toThrow(
    'may not run a program or read a file',
  );
});
