import pMap from 'p-map';
import { beforeEach, expect, test } from 'vitest';
import { stringify } from 'yaml';
import { rbacResource, readRoles } from '../../lib/operations/role-changes.ts';
import { MINUTE } from '../../lib/base/time.ts';
import { SYMPHONIES } from '../../lib/jobs/inventory-gc/eno.ts';
import { kubeconfigText } from '../../lib/sandbox/control-plane.ts';
import { freePort } from '../../lib/sandbox/daemons.ts';
import { ENO_CRDS, inventorySecret, symphony } from '../../lib/sandbox/fixtures/eno.ts';
import { GARDENER_CRDS, plantOrphan, plantStuckNamespace } from '../../lib/sandbox/fixtures/gardener.ts';
import { PULUMI_CRDS } from '../../lib/sandbox/fixtures/pulumi.ts';
import { StandIns } from '../support/gardener-stand-ins.ts';
import { waitFor } from '../../lib/sandbox/wait.ts';
import { approveTeardown, planTeardown } from '../../lib/operations/teardown.ts';
import { SWEEP_JOBS } from '../../lib/jobs/index.ts';
import { NAMESPACES, PODS, SECRETS, SERVICE_ACCOUNTS } from '../../lib/kube/resources.ts';
import { HAS_CONTROLLERS, startBed, sweep } from '../support/bed.ts';
import { cli } from '../support/cli.ts';
import { startPulumi } from '../support/pulumi.ts';
import { scratchFile } from '../support/scratch.ts';
import { stepThrough, VirtualClock, watchState } from '../support/steps.ts';
import { plantWedge } from '../support/wedge.ts';
import { EXPIRED, sample } from '../support/workloads.ts';
import { grantingOn, jobsIn, withoutSecrets } from './granting.ts';

const bed = await startBed({ crds: [...ENO_CRDS, ...PULUMI_CRDS, ...GARDENER_CRDS], controllers: true });
const { admin, plane } = bed;
const pulumi = await startPulumi(bed);
const { detailsOf, failures, grant } = grantingOn(bed);

/** A caretaker that has only the roles for one job, enforcing. */
async function leastPrivileged(job: string) {
  const jobs = jobsIn('enforce', [job]);
  await grant(jobs);
  const time = new VirtualClock();
  return { time, caretaker: bed.caretaker(jobs, { unprivileged: true, clock: time.now }) };
}

const refusals = () =>
  bed.proxy.requests.filter(({ status }) => status === 403).map(({ method, path }) => `${method} ${path}`);

await admin.create(SYMPHONIES, symphony('default', 'main'));
await admin.create(SECRETS, inventorySecret({ namespace: 'default', synthesizer: 'gone', uuid: 'u' }));
await plantWedge(admin);
await plantStuckNamespace(admin, 'stuck');
await admin.createNamespace('preview', { annotations: EXPIRED });
await admin.create(...sample('StatefulSet', { namespace: 'default', name: 'due', annotations: EXPIRED }));
await pulumi.plant();
const orphan = await plantOrphan(admin, 'shoot--dev--web');

beforeEach(() => bed.proxy.reset());

test.for(SWEEP_JOBS.map(({ name }) => name))(
  'the roles for %s in observe allow no write, and are enough to plan',
  async (job) => {
    const jobs = jobsIn('observe', [job]);
    const { rules } = await grant(jobs);
    expect(rules.flatMap(({ verbs }) => verbs).filter((verb) => verb !== 'get' && verb !== 'list')).toEqual([]);
    const report = await sweep(bed.caretaker(jobs, { unprivileged: true }), job);
    expect([report.status, report.findings.length > 0, refusals()]).toEqual(['complete', true, []]);
  },
);

test.for([
  ['inventory-gc', ['done']],
  ['node-health', ['done']],
  ['expiry', ['terminating', 'done']],
  ['pulumi-updates', ['done']],
] as const)('%s enforces with only its own roles', async ([job, outcomes]) => {
  const { caretaker, time } = await leastPrivileged(job);
  const first = await sweep(caretaker, job);
  time.advance(3 * MINUTE);
  const reports = [first, await sweep(caretaker, job)];
  expect(reports.flatMap(({ findings }) => findings.flatMap(({ outcome }) => outcome ?? []))).toEqual(outcomes);
  expect([reports.map(({ status }) => status), refusals()]).toEqual([['complete', 'complete'], []]);
});

test('a watch stops a silent Update with only its own roles', async () => {
  const run = await pulumi.running('silent', Date.now() - 40 * MINUTE);
  const { caretaker, time } = await leastPrivileged('pulumi-updates');
  const kubelet = async () => {
    if ((await admin.get(PODS, run.pod))?.metadata.deletionTimestamp) await admin.destroy(PODS, run.pod);
  };
  await stepThrough(caretaker, time, 'pulumi-updates', await watchState(admin, run.update), { between: kubelet });
  expect([await pulumi.stateOf(run), refusals()]).toEqual(['Failed:IdleTimeout Complete', []]);
});

test.runIf(HAS_CONTROLLERS)('a teardown finishes with only its own roles', async () => {
  const { caretaker, time } = await leastPrivileged('teardown');
  const plan = await planTeardown(caretaker, caretaker.clusters[0]!, orphan.namespace);
  const standIns = new StandIns(admin, orphan);
  const namespace = () => admin.get(NAMESPACES, { name: orphan.namespace });
  const between = async () => {
    await standIns.turn();
    if ((await namespace())?.metadata.deletionTimestamp)
      await waitFor('the namespace to go', async () => !(await namespace()));
  };
  const ending = await stepThrough(caretaker, time, 'teardown', approveTeardown(plan, plan.hash ?? '').state, {
    between,
  });
  expect([ending, refusals()]).toEqual(['succeeded', []]);
});

test('rbac warns of each rule that can read Secrets, and of no other', async () => {
  const { stdout, stderr } = await cli(['rbac', '--config', bed.configFile(jobsIn('observe', ['inventory-gc']))]);
  expect([stdout, stderr]).toEqual(
    [1, 2].map(() => expect.stringContaining('"list every kind in kube-system" can read Secrets')),
  );
  expect((await grant(jobsIn('observe', ['expiry']))).stderr).toContain('"list every kind" can read Secrets');
  expect((await grant(jobsIn('enforce', ['node-health']))).stderr).not.toContain('Secrets');
});

test("under the last release's roles nothing is written, and the run and doctor say how to mend that", async () => {
  const jobs = jobsIn('enforce', ['inventory-gc']);
  const caretaker = bed.caretaker(jobs, { unprivileged: true });
  await grant(jobs);
  expect(await detailsOf('warning', caretaker)).toEqual([]);
  await admin.patch(rbacResource('ClusterRole'), { name: 'kube-caretaker' }, { rules: [] });
  await expect.poll(() => failures(jobs)).toContainEqual(expect.stringContaining('May not get namespaces/default'));

  const { metadata } = await admin.create(
    SECRETS,
    inventorySecret({ namespace: 'default', synthesizer: 'gone', uuid: 'old-roles' }),
  );
  expect(await sweep(caretaker, 'inventory-gc')).toMatchObject({
    status: 'partial',
    findings: [{ outcome: 'held', why: expect.stringContaining('rbac --apply') }],
  });
  await admin.destroy(SECRETS, metadata);
});

test('with readSecrets: false no role covers Secrets, and each job works or says what it left for that reason', async () => {
  const jobs = jobsIn('enforce');
  const { rules, stderr } = await grant(jobs, { readSecrets: false });
  expect(rules.flatMap(({ resources }) => resources).filter((name) => ['*', 'secrets'].includes(name))).toEqual([]);
  expect(stderr).not.toContain('Secrets');
  expect(rules).toContainEqual(
    expect.objectContaining({ resources: ['replicasets'], verbs: expect.arrayContaining(['delete']) }),
  );
  await admin.createNamespace('secretive', { annotations: EXPIRED });
  await admin.create(...sample('ConfigMap', { namespace: 'default', name: 'plain', annotations: EXPIRED }));
  const { namespace } = await plantOrphan(admin, 'shoot--dev--api');

  const caretaker = withoutSecrets(bed.caretaker(jobs, { unprivileged: true }));
  bed.proxy.reset();
  const reports = await pMap(SWEEP_JOBS, ({ name }) => sweep(caretaker, name), { concurrency: 1 });
  const says = expect.stringContaining('readSecrets is false');
  expect(reports.flatMap(({ errors }) => errors)).toEqual([]);
  expect(Object.fromEntries(reports.map((report) => [report.job, report]))).toMatchObject({
    'inventory-gc': { status: 'skipped', reason: says },
    'node-health': { status: 'complete' },
    'pulumi-updates': { status: 'complete' },
    'stuck-namespaces': { status: 'complete', reason: says },
    unused: { status: 'complete', reason: says },
    expiry: {
      status: 'complete',
      findings: expect.arrayContaining([
        expect.objectContaining({ object: expect.objectContaining({ name: 'secretive' }), outcome: 'held', why: says }),
        expect.objectContaining({ outcome: 'terminating', unchecked: ['secrets'] }),
      ]),
    },
  });
  expect(await planTeardown(caretaker, caretaker.clusters[0]!, namespace)).toMatchObject({ refusal: says });
  expect([refusals(), bed.proxy.requests.filter(({ path }) => path.includes('/secrets'))]).toEqual([[], []]);
  expect(await detailsOf('warning', caretaker)).toContainEqual(says);
});

test.runIf(HAS_CONTROLLERS)('with readSecrets: false the roles let a Deployment go with its ReplicaSet', async () => {
  const jobs = jobsIn('enforce', ['expiry']);
  await grant(jobs, { readSecrets: false });
  const key = { namespace: 'default', name: 'owner' };
  const { metadata } = await admin.create(...sample('Deployment', { ...key, annotations: EXPIRED }));
  const ownerReferences = [{ apiVersion: 'apps/v1', kind: 'Deployment', name: 'owner', uid: metadata.uid }];
  const [replicaSets, replicaSet] = sample('ReplicaSet', { ...key, ownerReferences });
  await admin.create(replicaSets, replicaSet);
  bed.proxy.reset();
  const { errors } = await sweep(withoutSecrets(bed.caretaker(jobs, { unprivileged: true })), 'expiry');
  expect([errors, refusals()]).toEqual([[], []]);
  await expect.poll(() => admin.get(replicaSets, key)).toBeUndefined();
});

test('rbac --diff writes nothing, and --apply reports each cluster and goes on past those that fail', async () => {
  await grant(jobsIn('enforce', ['node-health']));
  const dead = kubeconfigText(`https://127.0.0.1:${await freePort()}`, plane.tls.cert, { token: 'any' });
  const clusters = Object.entries({
    dead: scratchFile('config', dead),
    denied: bed.unprivilegedKubeconfig,
    good: bed.kubeconfig,
  }).map(([name, path]) => ({ name, kubeconfig: { path } }));
  const jobs = jobsIn('observe', ['node-health']);
  const config = scratchFile('fleet.yaml', stringify({ state: 'store', jobs, clusters }));
  const rbac = (...args: string[]) => cli(['rbac', '--config', config, '--user', 'caretaker', ...args]);

  bed.proxy.reset();
  const diff = await rbac('--diff', '--cluster', 'good');
  expect([diff.status, bed.proxy.writes()]).toEqual([0, []]);
  expect(diff.stdout).toMatch(/^good: differs\n +update .*planned\n[^]*- patch nodes\n[^]*remove .*default/);

  const { status, stderr, json } = await rbac('--apply', '-o', 'json');
  expect([status, json().clusters.map((each) => each.status)]).toEqual([1, ['failed', 'failed', 'applied']]);
  expect(stderr).toMatch(/dead: .*ECONNREFUSED[^]*denied: .*Sign in as an administrator/);
  expect((await readRoles(admin.reader)).map(({ kind }) => kind)).toEqual(['ClusterRole', 'ClusterRoleBinding']);
  expect((await rbac('--diff', '--cluster', 'good')).stdout).toBe('good: unchanged\n');
  expect((await cli(['history', '--job', 'rbac', '--config', config, '-o', 'json'])).json().entries).toContainEqual(
    expect.objectContaining({ job: 'rbac', action: 'update', outcome: 'done' }),
  );
});

test('rbac --diff names a service account and a namespace that do not exist', async () => {
  const warnings = async (account: string, namespace: string) => {
    const config = bed.configFile({ ...jobsIn('observe', []), 'inventory-gc': { upstreams: [{ namespace }] } });
    const { json } = await cli(['rbac', '--config', config, '--service-account', account, '--diff', '-o', 'json']);
    return json().clusters[0].warnings.filter((warning: string) => warning.startsWith('test has no'));
  };
  await admin.create(SERVICE_ACCOUNTS, { metadata: { namespace: 'default', name: 'caretaker' } });
  expect(await warnings('default/caretaker', 'default')).toEqual([]);
  expect(await warnings('defualt/caretaker', 'nowhere')).toEqual([
    expect.stringContaining('no service account defualt/caretaker'),
    expect.stringContaining('no namespace nowhere'),
  ]);
});

test('doctor names a wrong clock and a damaged record', async () => {
  const caretaker = bed.caretaker(jobsIn('off', []));
  await caretaker.store.write('state', 'budgets/test/expiry.json', Buffer.from('{'));
  const date = new Date(Date.now() - 30 * MINUTE).toUTCString();
  bed.proxy.once(
    ({ path }) => path === '/version',
    () => ({ status: 200, headers: { date }, body: '{"gitVersion":"v1"}' }),
  );
  expect(await detailsOf('failed', caretaker)).toEqual([
    expect.stringContaining("clock is 30m ahead of the API server's"),
    expect.stringMatching(/^Deletes are held.*budgets.test.expiry.json is damaged/),
  ]);
});

test('doctor names two entries that are one cluster', async () => {
  const clusters = ['prod', 'production'].map((name) => ({ name, kubeconfig: { path: bed.kubeconfig } }));
  const config = scratchFile('fleet.yaml', stringify({ state: 'store', jobs: jobsIn('off', []), clusters }));
  const warning = 'prod and production are one cluster';
  expect((await cli(['doctor', '--config', config])).stdout).toContain(warning);
});

test("a cluster's roles include what other clusters' jobs read on it", async () => {
  const kubeconfig = { path: bed.kubeconfig };
  const downstream = {
    name: 'prod',
    kubeconfig,
    jobs: { 'inventory-gc': { mode: 'enforce', upstreams: [{ cluster: 'hub', namespace: 'prod' }] } },
  };
  const config = scratchFile(
    'fleet.yaml',
    stringify({ jobs: jobsIn('off', []), clusters: [{ name: 'hub', kubeconfig }, downstream] }),
  );
  expect((await cli(['rbac', '--config', config, '--cluster', 'hub', '-o', 'json'])).json().items).toMatchObject([
    {
      kind: 'Role',
      metadata: { namespace: 'prod' },
      rules: [{ resources: ['compositions'] }, { resources: ['symphonies'] }],
    },
  ]);
  expect(await cli(['rbac', '--config', config])).toMatchObject({
    status: 2,
    stderr: expect.stringContaining('--cluster'),
  });
});

test('doctor names a dead route, a bad credential, an unknown kind and a missing permission, each with its fix', async () => {
  await grant(jobsIn('observe', ['node-health']));
  const clusterAt = (name: string, server: string, token: string, jobs = {}) => ({
    name,
    kubeconfig: { path: scratchFile('config', kubeconfigText(server, plane.tls.cert, { token })) },
    jobs,
  });
  const clusters = [
    clusterAt('dead', `https://127.0.0.1:${await freePort()}`, 'any'),
    clusterAt('expired', plane.server, 'expired'),
    clusterAt('typo', plane.server, plane.tokens.admin, { expiry: { mode: 'observe', kinds: ['podz'] } }),
    clusterAt('good', plane.server, plane.tokens.admin),
  ];
  const config = scratchFile('fleet.yaml', stringify({ jobs: jobsIn('enforce', ['node-health']), clusters }));
  const { status, stdout } = await cli(['doctor', '--config', config]);
  expect(status).toBe(1);
  expect(stdout).toMatch(
    /dead\n +failed +route: .*ECONNREFUSED[^]*expired\n +failed +credential: .*Sign in again[^]*failed +expiry: .*Did you mean "pods"/,
  );
  expect((await cli(['doctor', '--config', config, '--cluster', 'good'])).status).toBe(0);
  expect((await cli(['doctor', '--config', config, '--cluster', 'good', '--as', 'caretaker'])).stdout).toContain(
    'May not patch nodes',
  );
});
