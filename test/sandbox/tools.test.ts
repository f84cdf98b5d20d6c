import { execFileSync } from 'node:child_process';
import { createHash } from 'node:crypto';
import { mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import http from 'node:http';
import path from 'node:path';
import { beforeEach, expect, test } from 'vitest';
import { CATALOG, type Catalog, type ProgramName, type Source } from '../../lib/sandbox/catalog.ts';
import { listen } from '../../lib/sandbox/daemons.ts';
import { findTools, obtain } from '../../lib/sandbox/tools.ts';
import { afterFile } from '../support/after-file.ts';
import { scratchFolder } from '../support/scratch.ts';

const LINUX = { os: 'linux', arch: 'amd64' };
const hash = (algorithm: string, bytes: Buffer) => createHash(algorithm).update(bytes).digest('hex');

function folderWith(scripts: Record<string, string>) {
  const folder = scratchFolder();
  for (const [name, script] of Object.entries(scripts)) {
    mkdirSync(path.dirname(path.join(folder, name)), { recursive: true });
    writeFileSync(path.join(folder, name), `#!/bin/sh\n${script}\n`, { mode: 0o755 });
  }
  return folder;
}

function archiveOf(top: string, ...files: string[]) {
  const folder = folderWith(Object.fromEntries(files.map((file) => [`${top}/${file}`, `echo ${path.basename(file)}`])));
  return execFileSync('tar', ['-cz', '-C', folder, top]);
}

// Each maker's files, in its layout, by the last part of their address.
const envtest = archiveOf('controller-tools', 'envtest/etcd', 'envtest/kube-apiserver');
const helm = archiveOf('linux-amd64', 'helm');
const prometheus = archiveOf('prometheus-3.5.0.linux-amd64', 'prometheus', 'promtool');
const bare = (name: string) => {
  const program = Buffer.from(`#!/bin/sh\necho ${name}\n`);
  return { [name]: program, [`${name}.sha256`]: hash('sha256', program) };
};
const PUBLISHED = {
  'envtest-v1.34.1-linux-amd64.tar.gz': envtest,
  ...bare('kubectl'),
  ...bare('kube-controller-manager'),
  'helm-v4.2.0-linux-amd64.tar.gz': helm,
  'helm-v4.2.0-linux-amd64.tar.gz.sha256sum': `${hash('sha256', helm)}  helm-v4.2.0-linux-amd64.tar.gz\n`,
  'prometheus-3.5.0.linux-amd64.tar.gz': prometheus,
  'sha256sums.txt': [
    `${'0'.repeat(64)}  prometheus-3.5.0.darwin-amd64.tar.gz`,
    `${hash('sha256', prometheus)}  prometheus-3.5.0.linux-amd64.tar.gz`,
  ].join('\n'),
};

let files: Record<string, string | Buffer | undefined>;
let requested: string[];
let said: string[];
beforeEach(() => {
  [files, requested, said] = [{ ...PUBLISHED }, [], []];
});

const server = http.createServer(({ url = '' }, response) => {
  requested.push(path.basename(url));
  const body = files[path.basename(url)];
  response.writeHead(body ? 200 : 404).end(body);
});
const origin = `http://127.0.0.1:${await listen(server)}`;
afterFile(() => void server.close());

/** The real source, with its addresses moved to loopback. */
function onLoopback(source: Source): Source {
  const download = source.download?.(LINUX);
  if (!download) return source;
  const moved = (url: string) => origin + new URL(url).pathname;
  const checksum =
    'sha512' in download.checksum
      ? { sha512: hash('sha512', envtest) }
      : { sha256At: moved(download.checksum.sha256At) };
  return { ...source, download: () => ({ ...download, url: moved(download.url), checksum }) };
}
const catalog: Catalog = {
  ...CATALOG,
  ...Object.fromEntries(Object.entries(CATALOG).map(([name, source]) => [name, onLoopback(source)])),
};

function machine(env = {}) {
  const say = (message: string) => void said.push(message);
  return { env: { XDG_CACHE_HOME: scratchFolder(), ...env }, log: { info: say, warn: say, error: say }, catalog };
}
const outputOf = (file: string) => execFileSync(file, { encoding: 'utf8' }).trim();

test.each(['KUBEBUILDER_ASSETS', 'PATH'])('a control plane in %s is used as it is', async (name) => {
  const folder = folderWith({ etcd: '', 'kube-apiserver': '' });
  expect(await findTools(machine({ [name]: folder }))).toEqual({
    etcd: path.join(folder, 'etcd'),
    apiServer: path.join(folder, 'kube-apiserver'),
    controllerManager: undefined,
  });
  expect(requested).toEqual([]);
});

test('with Node alone, a whole control plane is downloaded once, and it says from where', async () => {
  const search = machine();
  const [first, second] = await Promise.all([findTools(search), findTools(search)]);
  expect(Object.values(first).map(outputOf)).toEqual(['etcd', 'kube-apiserver', 'kube-controller-manager']);
  expect([second, requested.length]).toEqual([first, 3]);
  expect(said).toEqual([expect.stringContaining(origin), expect.stringContaining(origin)]);
});

test('a control plane goes without its controllers when they cannot be had', async () => {
  files['kube-controller-manager'] = undefined;
  expect((await findTools(machine())).controllerManager).toBeUndefined();
  expect(said.at(-1)).toMatch(/Cannot find kube-controller-manager.*status 404/);
});

test.each<ProgramName>(['kubectl', 'helm', 'prometheus', 'promtool'])('%s comes from its maker', async (name) => {
  expect(outputOf(await obtain(name, machine()))).toBe(name);
});

test('the PATH comes first, but only a copy of the right version', async () => {
  const [old, right] = [folderWith({ helm: 'echo v3.19.0' }), folderWith({ helm: 'echo v4.1.0' })];
  expect(await obtain('helm', machine({ PATH: [old, right].join(path.delimiter) }))).toBe(path.join(right, 'helm'));
  expect(requested).toEqual([]);
  expect(outputOf(await obtain('helm', machine({ PATH: old })))).toBe('helm');
});

test('conda comes before the download', async () => {
  const PATH = folderWith({ mamba: 'mkdir -p "$5/bin" && echo "$@" > "$5/bin/helm" && chmod +x "$5/bin/helm"' });
  expect(readFileSync(await obtain('helm', machine({ PATH })), 'utf8')).toContain('-c conda-forge kubernetes-helm=4');
  expect(requested).toEqual([]);
});

test('a conda that fails gives way to the download, and is not asked again', async () => {
  const search = machine({ PATH: folderWith({ conda: 'exit 1' }) });
  expect(await obtain('helm', search)).toBe(await obtain('helm', search));
  expect(said).toEqual([expect.stringContaining('with conda'), expect.stringContaining(origin)]);
});

test.each<[ProgramName, string, string | undefined, RegExp]>([
  ['kube-apiserver', 'envtest-v1.34.1-linux-amd64.tar.gz', 'other', /does not match.*KUBEBUILDER_ASSETS/],
  ['kubectl', 'kubectl', 'other', /does not match its checksum.*Put kubectl 1\.34/],
  ['kubectl', 'kubectl.sha256', undefined, /Cannot download .*kubectl\.sha256 \(status 404\)/],
  ['promtool', 'sha256sums.txt', '<html>Sign in to this network</html>', /has no checksum for prometheus-/],
])('%s is refused when %s is %s, and a later try starts clean', async (name, file, content, message) => {
  const search = machine();
  files[file] = content;
  await expect(obtain(name, search)).rejects.toThrow(message);
  files = PUBLISHED;
  expect(outputOf(await obtain(name, search))).toBe(name);
});

test('a program with no download says how to get it', async () => {
  await expect(obtain('bicep', machine())).rejects.toThrow(/^Cannot find bicep\. There is no micromamba.* Put Bicep/);
});
