import { readFileSync, statSync, writeFileSync } from 'node:fs';
import path from 'node:path';
import { afterEach, expect, onTestFinished, test } from 'vitest';
import { SWEEP_JOBS } from '../../lib/jobs/index.ts';
import { CONFIG_MAPS } from '../../lib/kube/resources.ts';
import { GARDENER_CRDS } from '../../lib/sandbox/fixtures/gardener.ts';
import { PULUMI_CRDS } from '../../lib/sandbox/fixtures/pulumi.ts';
import { waitFor } from '../../lib/sandbox/wait.ts';
import { FolderStore } from '../../lib/store/folder-store.ts';
import { startBed } from '../support/bed.ts';
import { cli } from '../support/cli.ts';
import { isWrite } from '../support/proxy.ts';
import { scratchFolder } from '../support/scratch.ts';
import { logLines, startServe, TOKEN } from '../support/serve.ts';
import { EXPIRED, sample } from '../support/workloads.ts';
import { ALL_OFF } from './idle-serve.ts';

const bed = await startBed({ crds: [...GARDENER_CRDS, ...PULUMI_CRDS], controllers: true });
const { admin, proxy } = bed;

const EXPIRY = { ...ALL_OFF, expiry: { mode: 'enforce', kinds: ['configmaps'] } };
const DUE = { namespace: 'default', name: 'canary-object' };
const plantDue = () => admin.create(...sample('ConfigMap', { ...DUE, annotations: EXPIRED }));
const isThere = async () => (await admin.get(CONFIG_MAPS, DUE)) !== undefined;
const storeOf = (config: string) => new FolderStore(path.join(path.dirname(config), 'store'));

afterEach(() => admin.destroy(CONFIG_MAPS, DUE));

test('with no configuration it observes the current context, behind a token that it keeps and never prints', async () => {
  await plantDue();
  const home = scratchFolder();
  const env = { KUBECONFIG: bed.kubeconfig, XDG_STATE_HOME: home, CARETAKER_TOKEN: undefined };
  const { url, metrics, child, ended } = await startServe(onTestFinished, [], { env });
  for (const { name } of SWEEP_JOBS)
    await expect
      .poll(metrics)
      .toContain(`caretaker_last_success_timestamp_seconds{cluster="sandbox",caretaker_job="${name}"}`);
  expect(await metrics()).toContain('caretaker_findings{cluster="sandbox",caretaker_job="expiry",verdict="expired"} 1');
  expect(await metrics()).not.toMatch(/canary-object|"default"/);

  const tokenFile = path.join(home, 'kube-caretaker', 'token');
  const token = readFileSync(tokenFile, 'utf8').trim();
  expect(statSync(tokenFile).mode & 0o777).toBe(0o600);
  const statusOf = async (target: string, headers = {}) => (await fetch(`${url}/${target}`, { headers })).status;
  expect(
    await Promise.all(
      ['', 'api/status', 'api/nothing', 'api/status?code=wrong', 'healthz'].map((each) => statusOf(each)),
    ),
  ).toEqual([401, 401, 401, 401, 200]);
  expect(await statusOf('api/status', { 'x-ms-client-principal-name': 'ops@example.com' })).toBe(401);
  expect(await statusOf('', { authorization: `Bearer ${token}` })).toBe(200);
  expect(await statusOf(`api/status?code=${token}`)).toBe(200);
  const { url: link, status: opened } = await fetch(`${url}/?code=${token}`);
  expect([opened, link.includes(token)]).toEqual([200, false]);
  expect((await fetch(link.replace('/?', '/api/pauses?'), { method: 'POST' })).status).toBe(403);
  const doctor = await cli(['doctor', '--app', url, '-o', 'json'], { env: { CARETAKER_APP_KEY: token } });
  expect(doctor.stdout).toContain('expiry-timer');
  expect((await cli(['status', '-o', 'json'], { env })).stdout).toContain(DUE.name);

  child.kill('SIGTERM');
  const { status, stdout, stderr } = await ended;
  expect([status, stdout, proxy.writes(), await isThere()]).toEqual([0, '', [], true]);
  expect(logLines(stderr).filter(({ level }) => level === 'error')).toEqual([]);
  expect(stderr).not.toMatch(new RegExp(`${token}|code=`));
});

test('a bad edit holds deletes, a good one is picked up, and a pause by the CLI is obeyed', async () => {
  const config = bed.configFile(EXPIRY);
  const good = readFileSync(config, 'utf8');
  const { api, url, metrics } = await startServe(onTestFinished, ['--config', config]);
  await expect.poll(metrics).toContain('caretaker_runs_total{');
  const sweep = async () => (await api('POST', 'sweeps', { cluster: 'test', job: 'expiry', apply: true })).body.runs[0];
  const page = async () => (await fetch(`${url}/?code=${TOKEN}`)).text();

  const edits = {
    mdoe: good.replace('mode: enforce', 'mdoe: observe'),
    'another store': good.replace('state: store', 'state: elsewhere'),
    'names no cluster': good.slice(0, good.indexOf('clusters:')),
  };
  writeFileSync(config, edits.mdoe);
  await plantDue();
  for (const [cause, text] of Object.entries(edits)) {
    writeFileSync(config, text);
    expect(await sweep()).toMatchObject({ mode: 'enforce', findings: [{ outcome: 'held' }] });
    expect(await api('GET', 'health')).toMatchObject({ status: 503, body: { detail: expect.stringContaining(cause) } });
    expect(await page()).toContain(cause);
  }

  await cli(['pause', '--state', storeOf(config).location, '--reason', 'an incident']);
  writeFileSync(config, good);
  expect(await sweep()).toMatchObject({ findings: [{ outcome: 'held', why: expect.stringContaining('an incident') }] });
  expect(await page()).toContain('an incident');
  expect(await isThere()).toBe(true);

  await cli(['resume', '--config', config]);
  await sweep();
  expect(await isThere()).toBe(false);
  expect(await metrics()).toContain(
    'caretaker_actions_total{cluster="test",caretaker_job="expiry",action="delete",outcome="done"} 1',
  );
});

test('SIGTERM records the write in flight and exits with 0, and retention removes only old days', async () => {
  await plantDue();
  const config = bed.configFile(EXPIRY);
  writeFileSync(config, `retention: 30d\n${readFileSync(config, 'utf8')}`);
  const store = storeOf(config);
  await store.write('backups', 'test/20200131/old.jsonl.gz', Buffer.alloc(0));
  const starting = startServe(onTestFinished, ['--config', config]);
  proxy.intercept(async (request) => {
    if (!isWrite(request)) return;
    const { child, output } = await starting;
    child.kill('SIGTERM');
    await waitFor('the signal to arrive', () => output.stderr.includes('Stopping'));
  });

  expect(await (await starting).ended).toMatchObject({ status: 0 });
  const { entries } = (await cli(['history', '--config', config, '-o', 'json'])).json();
  expect([entries, await isThere()]).toMatchObject([[{ object: DUE, outcome: 'done' }], false]);
  expect(await store.list('backups', '')).toEqual([expect.not.stringContaining('old.jsonl')]);
});
