import { appendFileSync } from 'node:fs';
import path from 'node:path';
import { pathToFileURL } from 'node:url';
import { describe, expect, onTestFinished, test } from 'vitest';
import {
  CONFIG_MAPS,
  DEPLOYMENTS,
  NAMESPACES,
  PODS,
  SECRETS,
  SERVICES,
  VOLUME_CLAIMS,
  VOLUMES,
} from '../../lib/kube/resources.ts';
import { afterFile } from '../support/after-file.ts';
import { emptyStorage } from '../support/storage.ts';
import { HAS_CONTROLLERS, startBed } from '../support/bed.ts';
import { CHROMIUM, launchBrowser } from '../support/browser.ts';
import { cli } from '../support/cli.ts';
import { startAzureHost, startProcessHost } from '../support/hosts.ts';
import { scratchFile, scratchFolder } from '../support/scratch.ts';
import { denyDeletes } from '../support/webhook.ts';
import { EXPIRED } from '../support/workloads.ts';

const [bed, azurite] = await Promise.all([startBed({ fewKinds: true, controllers: true }), emptyStorage()]);
const hosts = [await startAzureHost(bed, azurite), await startProcessHost(bed)];
const { admin } = bed;
const browser = CHROMIUM ? await launchBrowser() : undefined;
afterFile(() => browser?.close());

const PRICES =
  'prices: { currency: EUR, cpu: 20, memory: 3, loadBalancer: 4, storage: { default: 0.10, premium: 0.15 } }';
const SLOWLY = { timeout: 60_000 };

/** Runs the command with `-o html`, and opens what it prints. */
async function pageOf(...args: string[]) {
  const { stdout, stderr } = await cli([...args, '-o', 'html']);
  if (!stdout) throw new Error(stderr);
  const page = await browser!.newPage();
  onTestFinished(() => page.close());
  await page.goto(pathToFileURL(scratchFile('page.html', stdout)).href);
  return Object.assign(page, { names: () => page.locator('.findings tr:visible b').allTextContents() });
}

/** A claim that asks for 32 GiB, bound to an Azure disk of `gib`. */
async function plantDisk(namespace: string, name: string, gib: number) {
  const common = { accessModes: ['ReadWriteOnce'], storageClassName: 'premium' };
  const { metadata } = await admin.create(VOLUME_CLAIMS, {
    metadata: { namespace, name },
    spec: { ...common, volumeName: `pv-${name}`, resources: { requests: { storage: '32Gi' } } },
    status: { phase: 'Bound' },
  });
  await admin.create(VOLUMES, {
    metadata: { name: `pv-${name}` },
    spec: {
      ...common,
      capacity: { storage: `${gib}Gi` },
      persistentVolumeReclaimPolicy: 'Delete',
      claimRef: { namespace, name, uid: metadata.uid },
      csi: { driver: 'disk.csi.azure.com', volumeHandle: name, volumeAttributes: { skuName: 'Premium_LRS' } },
    },
    status: { phase: 'Bound' },
  });
}

describe.runIf(HAS_CONTROLLERS && browser)('costs and pages, from a real cluster', () => {
  test('a first sweep opens with an estimate, and lists the most costly first', async () => {
    await admin.createNamespace('lake');
    await plantDisk('lake', 'a-small', 100);
    await plantDisk('lake', 'z-large', 512);
    await admin.create(VOLUME_CLAIMS, {
      metadata: { namespace: 'lake', name: 'unbound' },
      spec: { accessModes: ['ReadWriteOnce'], resources: { requests: { storage: '4Ti' } } },
    });
    const args = ['sweep', '--kubeconfig', bed.kubeconfig, '--state', scratchFolder(), '--at', '+90d'];
    const { stdout } = await cli(args);
    expect(stdout.split('\n')[0]).toBe('About $93 a month is wasted.');
    expect(stdout.match(/(?<=Claim lake\/)\S+/g)).toEqual(['z-large', 'a-small', 'unbound']);

    const page = await pageOf(...args);
    expect(await page.locator('h1').textContent()).toMatch(/^About \$93 a month is wasted: \d+ findings on 1 cluster$/);
    expect((await page.names()).slice(0, 2)).toEqual(['lake/z-large', 'lake/a-small']);
    expect(await page.locator('.charges dd').first().textContent()).toBe(
      'Premium_LRS in the 512 GiB tier at 73.22 = $73.22',
    );
  });

  test('a sweep that is refused says so in its headline', async () => {
    const page = await pageOf(
      'sweep',
      'expiry',
      '--kubeconfig',
      bed.unprivilegedKubeconfig,
      '--state',
      scratchFolder(),
    );
    expect(await page.locator('h1').textContent()).toMatch(/^The sweep (failed|is incomplete): 1 of 1 run/);
    expect(await page.locator('#summary .bad').textContent()).toMatch(/may not|forbidden|403/i);
  });

  test('a namespace is priced from its plan to its restore, and its contents can be found', async () => {
    const inside = (name: string, annotations?: Record<string, string>) => ({ namespace: 'pr-7', name, annotations });
    await admin.createNamespace('pr-7', { annotations: { ...EXPIRED, owner: 'payments' } });
    const labels = { app: 'web' };
    const spec = {
      containers: [{ name: 'web', image: 'web', resources: { requests: { cpu: '500m', memory: '1Gi' } } }],
    };
    await admin.create(DEPLOYMENTS, {
      metadata: inside('storefront', EXPIRED),
      spec: { replicas: 2, selector: { matchLabels: labels }, template: { metadata: { labels }, spec } },
    });
    await admin.create(PODS, { metadata: inside('unscheduled'), spec });
    await admin.create(SERVICES, { metadata: inside('front'), spec: { type: 'LoadBalancer', ports: [{ port: 80 }] } });
    await admin.create(SECRETS, { metadata: inside('password'), stringData: { key: 'value' } });
    await plantDisk('pr-7', 'data', 100);
    const config = bed.configFile({
      expiry: { mode: 'enforce', kinds: ['namespaces', 'deployments'], extraKinds: ['pvc'], backupSecrets: false },
    });
    appendFileSync(config, PRICES);
    const json = async (...args: string[]) => (await cli([...args, '--config', config, '-o', 'json'])).json();

    const [planned] = (await json('sweep', 'expiry')).runs;
    expect(planned).toMatchObject({ currency: 'EUR', figures: { monthlyCost: 45 } });
    expect(planned.findings[0]).toMatchObject({ outcome: 'planned', monthlyCost: 45, footprint: { loadBalancers: 1 } });
    expect((await cli(['explain', 'ns/pr-7', '--config', config])).stdout).toMatch(/1 Deployment[^]*storefront/);
    const plan = await pageOf('sweep', 'expiry', '--config', config);
    expect(await plan.locator('.contents summary').first().textContent()).toMatch(/1 Deployment, .*1 Service/);

    await cli(['sweep', 'expiry', '--apply', '--config', config]);
    const { totals, by } = await json('report');
    expect(totals).toMatchObject({ freed: { monthlyCost: 30, currency: 'EUR' }, binned: { monthlyCost: 15 } });
    expect(by.owner[0]).toMatchObject({ name: 'payments', freed: { monthlyCost: 30 } });

    const store = path.relative('.', path.join(path.dirname(config), 'store'));
    const report = await pageOf('report', '--state', store);
    for (const page of [plan, report]) {
      await page.getByRole('searchbox').fill('password');
      expect([await page.names(), await page.locator('.contents').getByText('password').isVisible()]).toEqual([
        ['pr-7'],
        true,
      ]);
      expect(await page.locator('.findings tr:visible').textContent()).toMatch(
        /irreversible[^]*Only the metadata of Secret pr-7\/password is backed up/,
      );
    }

    // No controller here releases a claim.
    await admin.destroy(VOLUME_CLAIMS, { namespace: 'pr-7', name: 'data' });
    await expect.poll(() => admin.names(NAMESPACES), SLOWLY).not.toContain('pr-7');
    const [, ...words] = (await report.locator('.findings tr:visible .command code').textContent())!.split(' ');
    expect(words.at(-1)).toBe(path.resolve(store));
    await cli([...words, '--apply'], { env: { KUBECONFIG: bed.kubeconfig } });
    expect(await admin.names(DEPLOYMENTS, { namespace: 'pr-7' })).toEqual(['storefront']);
    expect((await json('report')).totals).toMatchObject({ freed: expect.not.objectContaining({ currency: 'EUR' }) });
  });

  test.each(hosts)('the page works as the host $name gives it', async ({ name, api, configure }) => {
    await configure({ expiry: { mode: 'enforce', kinds: ['services'] } });
    const metadata = { namespace: 'default', name: `front-${name}`, annotations: EXPIRED };
    await admin.create(SERVICES, { metadata, spec: { type: 'LoadBalancer', ports: [{ port: 80 }] } });
    await api('POST', 'sweeps', { cluster: 'test', job: 'expiry', apply: true });
    const { body, headers } = await api('GET', 'report?format=html');

    const page = await browser!.newPage();
    onTestFinished(() => page.close());
    const incidents: unknown[] = [];
    page.on('pageerror', (error) => incidents.push(error)).on('console', (message) => incidents.push(message.text()));
    await page.route('**', (route) => route.fulfill({ body, headers }));
    await page.goto('http://127.0.0.1/api/report');
    expect(await page.locator('h1').textContent()).toMatch(
      /^About \$[\d.]+ a month saved: 1 object collected on 1 cluster$/,
    );
    await page.getByRole('searchbox').fill('nothing-has-this');
    expect([await page.getByRole('status').textContent(), incidents]).toEqual(['0 of 1 match', []]);
  });

  test('an applied plan has one row for each of its actions, and a headline that adds up', async () => {
    await admin.createNamespace('batch');
    const key = (index: number) => ({ namespace: 'batch', name: `cm-${index}` });
    await Promise.all(
      Array.from({ length: 74 }, (_, index) =>
        admin.create(CONFIG_MAPS, { metadata: { ...key(index), annotations: EXPIRED } }),
      ),
    );
    const config = bed.configFile({ expiry: { mode: 'enforce', kinds: ['configmaps'], maxDeletesPerHour: 100 } });
    const file = path.join(scratchFolder(), 'plan.json');
    await cli(['sweep', 'expiry', '--config', config, '--out', file]);
    for (const index of [0, 1, 2]) await admin.delete(CONFIG_MAPS, key(index));
    await admin.patch(CONFIG_MAPS, key(3), { metadata: { annotations: { 'caretaker/keep-until': '2099-01-01' } } });
    await denyDeletes(bed, 'batch', ({ metadata }) => (metadata.name === 'cm-4' ? 'Not this one.' : undefined));

    const page = await pageOf('apply', file, '--config', config);
    expect([await page.locator('h1').textContent(), await page.getByRole('status').textContent()]).toEqual([
      '69 done, 3 gone, 1 changed, 1 failed on 1 cluster',
      '74 in all',
    ]);
    expect((await admin.names(CONFIG_MAPS, { namespace: 'batch' })).toSorted()).toEqual(['cm-3', 'cm-4']);
  });
});
