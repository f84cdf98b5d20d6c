import { spawnSync } from 'node:child_process';
import { readdirSync, readFileSync } from 'node:fs';
import path from 'node:path';
import { beforeAll, describe, expect, inject, test } from 'vitest';
import { parse } from 'yaml';
import { environmentSchema, readEnvironment } from '../../lib/hosts/azure/environment.ts';
import { RESOURCE_EVENTS, ROLL_EVENTS } from '../../lib/hosts/azure/events.ts';
import { SWEEP_JOBS } from '../../lib/jobs/index.ts';
import { CONTAINERS } from '../../lib/store/store.ts';
import { OWNER_TAG } from '../../scripts/deployment-checks.ts';
import { bicep } from '../support/bicep.ts';
import { loadPackagedApp } from '../support/deployment.ts';
import { loadSourceApp } from '../support/function-app.ts';
import { has } from '../support/programs.ts';
import { scratchFile } from '../support/scratch.ts';

const source = await loadSourceApp();
const packaged = await loadPackagedApp();

const bindingsOf = ({ functions }: typeof source) =>
  Object.fromEntries([...functions].map(([name, { bindings }]) => [name, Object.values(bindings)]));

describe('the zip', () => {
  test('registers every function, away from the checkout', () => {
    expect(bindingsOf(packaged.host)).toEqual(bindingsOf(source));
    const perJob = SWEEP_JOBS.flatMap(({ name }) => [`${name}-timer`, `${name}-worker`]);
    expect([...packaged.host.functions.keys()]).toEqual(
      expect.arrayContaining([...perJob, 'cluster-events', 'long-work', 'long-work-step']),
    );
  });

  test('has the bundle and its settings, and no sandbox, CLI or test code', () => {
    const { files } = packaged;
    const others = [...files.keys()].filter((name) => !/^dist\/functions\/[^/]+\.js$/.test(name));
    expect(others.toSorted()).toEqual([
      'LICENSE',
      'dist/functions/THIRD-PARTY-NOTICES.txt',
      'host.json',
      'package.json',
    ]);
    expect(JSON.parse(files.get('package.json')!)).not.toHaveProperty('dependencies');

    const cli = path.join(inject('scratch'), 'dist', 'cli');
    const cliCode = readdirSync(cli).map((name) => readFileSync(path.join(cli, name), 'utf8'));
    for (const mark of ['KUBEBUILDER_ASSETS', 'An argument is empty. Give it a value']) {
      expect(cliCode.some((code) => code.includes(mark))).toBe(true);
      expect([...files.values()].some((code) => code.includes(mark))).toBe(false);
    }
  });

  test('carries the licence of what it bundles, as the command does', () => {
    expect(packaged.files.get('dist/functions/THIRD-PARTY-NOTICES.txt')).toMatch(
      /^@azure\/identity \S+ \(MIT\)\n\n.*Copyright.*Microsoft/ms,
    );
    const notices = readFileSync(path.join(inject('scratch'), 'dist/cli/THIRD-PARTY-NOTICES.txt'), 'utf8');
    expect(notices).toMatch(/^commander \S+ \(MIT\)\n\n.*The MIT License/m);
    expect(notices).not.toMatch(/^vitest /m);
  });
});

test.each([
  [{ CARETAKER_SIGN_IN: 'True' }, 'CARETAKER_SIGN_IN must be true or false'],
  [{ CARETAKER_ARM_ENDPOINT: 'http://127.0.0.1' }, 'CARETAKER_ARM_ENDPOINT must be an https address'],
  [{ AzureWebJobsStorage__clientId: 'me' }, 'AzureWebJobsStorage__clientId must be the client id'],
])('the malformed app setting %j is refused by name', (settings, message) => {
  expect(() => readEnvironment({ AzureWebJobsStorage: 'UseDevelopmentStorage=true', ...settings })).toThrow(message);
});

test('azd down is refused, since it would take whatever the group holds', () => {
  const { posix, windows } = parse(readFileSync('azure.yaml', 'utf8')).hooks.predown;
  expect(spawnSync(posix.shell, ['-c', posix.run], { encoding: 'utf8' })).toMatchObject({
    status: 1,
    stdout: expect.stringContaining('Remove it'),
  });
  expect(windows.run).toBe(posix.run);
});

test('azd checks the name and the group before it provisions, on every system', () => {
  const { hooks } = parse(readFileSync('azure.yaml', 'utf8'));
  const { posix, windows } = hooks.preprovision;
  const env = { ...process.env, AZURE_ENV_NAME: 'prod_eu', AZURE_RESOURCE_GROUP: 'rg-prod' };
  expect(spawnSync(posix.shell, ['-c', posix.run], { encoding: 'utf8', env })).toMatchObject({
    status: 1,
    stderr: expect.stringContaining('"prod_eu" cannot name a function app'),
  });
  expect(windows.run).toBe(posix.run);
});

describe.runIf(has('bicep'))('the template', () => {
  let built: { stdout: string; stderr: string };
  let events: typeof built;
  beforeAll(async () => {
    built = await bicep('build', 'infra/main.bicep', '--stdout');
    events = await bicep('build', 'infra/events.bicep', '--stdout');
  });

  /** Every resource, in the template and its modules. */
  function resourcesIn(template = JSON.parse(built.stdout)) {
    return Object.values<{ type: string; properties }>(template.resources).flatMap((resource) =>
      resource.properties?.template ? resourcesIn(resource.properties.template) : [{ ...resource, template }],
    );
  }
  const ofType = (type: string) => resourcesIn().filter((resource) => resource.type === type && !resource.existing);

  test.each([
    ['every option off', 'infra/main.bicepparam'],
    ['every option on', 'test/fixtures/every-option.bicepparam'],
  ])('builds with no warning from the compiler or the linter, with %s', async (_name, file) => {
    const parameters = await bicep('build-params', file, '--stdout');
    expect([built.stderr, events.stderr, parameters.stderr]).toEqual(['', '', '']);
  });

  test('declares no resource group, and keeps the names of an existing deployment', () => {
    const { $schema, variables } = JSON.parse(built.stdout);
    expect($schema).toMatch(/\/deploymentTemplate\.json/);
    expect(ofType('Microsoft.Resources/resourceGroups')).toEqual([]);
    expect(variables).toMatchObject({
      suffix: "[uniqueString(subscription().id, parameters('name'), parameters('location'))]",
      storageAccountName: "[format('caretaker{0}', variables('suffix'))]",
    });
  });

  test('tags whatever the resource group will list, so that the next preflight knows it', () => {
    expect(JSON.parse(built.stdout).variables.allTags).toContain(`'${OWNER_TAG}', parameters('name')`);
    const listed = resourcesIn().filter((resource) => resource.location && !resource.existing);
    expect(listed.length).toBeGreaterThan(10);
    expect(listed.filter(({ tags }) => !tags?.includes("parameters('tags')")).map(({ type }) => type)).toEqual([]);
  });

  test('grants the deletion of machines on the listed clusters, and nothing wider', () => {
    const module = JSON.parse(built.stdout).resources.machineReplacement;
    expect(module.copy.count).toBe("[length(parameters('machineReplacementClusterIds'))]");
    const [role, assignment] = resourcesIn(module.properties.template).filter(({ existing }) => !existing);
    const actions = ['read', 'agentPools/read', 'agentPools/machines/read', 'agentPools/deleteMachines/action'];
    expect(role.properties.permissions).toEqual([
      { actions: actions.map((action) => `Microsoft.ContainerService/managedClusters/${action}`) },
    ]);
    expect(assignment.scope).toMatch(/managedClusters.*parameters\('clusterName'\)/);
    expect(ofType('Microsoft.Authorization/roleDefinitions')).toHaveLength(1);
  });

  test('links every alert to the page for emergencies', () => {
    const [{ properties, template }] = ofType('Microsoft.Insights/scheduledQueryRules');
    expect(properties.description).toContain("variables('emergencyUrl')");
    expect(template.variables.emergencyUrl).toMatch(/emergency\.md.*runbookUrl/);
  });

  test('keeps versions, can lock the records that expire, and can be closed to public networks', () => {
    const blobs = 'Microsoft.Storage/storageAccounts/blobServices';
    expect(ofType(blobs)).toMatchObject([
      { properties: { isVersioningEnabled: true, deleteRetentionPolicy: { enabled: true } } },
    ]);
    expect(ofType(`${blobs}/containers/immutabilityPolicies`)).toMatchObject([
      {
        condition: "[equals(parameters('retentionLock'), 'unlocked')]",
        copy: { count: expect.stringContaining('retentionDays') },
      },
    ]);
    expect(ofType('Microsoft.Storage/storageAccounts')[0].properties.publicNetworkAccess).toBe(
      "[if(parameters('isPrivate'), 'Disabled', 'Enabled')]",
    );
    const [endpoints] = ofType('Microsoft.Network/privateEndpoints');
    expect(endpoints.template.variables.services).toEqual(['blob', 'queue', 'table']);
  });

  test('does not check the alerts against a workspace that has no tables yet', () => {
    expect(ofType('Microsoft.Insights/scheduledQueryRules')).toMatchObject([
      { properties: { skipQueryValidation: true } },
    ]);
  });

  test('uses every module, so that none escapes that build', () => {
    const files = readdirSync('infra', { recursive: true, encoding: 'utf8' }).filter((file) => file.endsWith('.bicep'));
    const text = files.map((file) => readFileSync(path.join('infra', file), 'utf8')).join('');
    expect(files.filter((file) => !RegExp(`['/]${path.basename(file)}'`).test(text))).toEqual([
      'events.bicep',
      'main.bicep',
    ]);
  });

  test('would not pass with a misspelt property', async () => {
    const module = readFileSync('infra/modules/app.bicep', 'utf8').replace('httpsOnly', 'httpOnly');
    expect((await bicep('build', scratchFile('bad.bicep', module), '--stdout')).stderr).toMatch(/Warning .*httpOnly/);
  });

  test('provides every setting that the code and its bindings read, and none that Flex Consumption refuses', () => {
    const [site] = ofType('Microsoft.Web/sites');
    const provided = [...site.properties.siteConfig.appSettings.matchAll(/'name', '(\w+)'/g)].map(([, name]) => name);
    const bindings = Object.values(bindingsOf(packaged.host)).flat();
    const connections = bindings.flatMap(({ connection }) => (typeof connection === 'string' ? [connection] : []));
    const placeholders = JSON.stringify([bindings, packaged.files.get('host.json')]).matchAll(/%(\w+)%/g);
    const needed = new Set([
      // In Azure an identity takes the place of the connection string.
      ...Object.keys(environmentSchema.shape).filter((name) => name !== 'AzureWebJobsStorage'),
      ...connections.flatMap((name) => ['accountName', 'credential', 'clientId'].map((part) => `${name}__${part}`)),
      ...[...placeholders].map(([, name]) => name),
      // Read by the Functions host.
      'APPLICATIONINSIGHTS_AUTHENTICATION_STRING',
    ]);
    expect(new Set(provided)).toEqual(needed);
  });

  test("makes the store's containers in an account that takes no key, and expires only backups and the journal", () => {
    const [account] = ofType('Microsoft.Storage/storageAccounts');
    expect(account.properties).toMatchObject({ allowSharedKeyAccess: false, allowBlobPublicAccess: false });
    expect(account.template.variables.storeContainers).toEqual(CONTAINERS);
    expect(Object.keys(account.template.variables.retentionDays)).toEqual(['backups', 'journal']);
  });

  test('sends the events that the code handles to the function that handles them', () => {
    const subscriptions = resourcesIn(JSON.parse(events.stdout)).filter(
      ({ type }) => type === 'Microsoft.EventGrid/eventSubscriptions',
    );
    expect(subscriptions.map(({ properties }) => properties.filter.includedEventTypes)).toEqual([
      ROLL_EVENTS,
      RESOURCE_EVENTS,
    ]);
    for (const { properties } of subscriptions) expect(properties.retryPolicy.eventTimeToLiveInMinutes).toBe(15);
    const [site] = ofType('Microsoft.Web/sites');
    const [, name] = /'([\w-]+)'\)\]$/.exec(site.template.outputs.eventsFunctionId.value)!;
    expect(packaged.host.triggerOf(name!).type).toBe('eventGridTrigger');
  });

  test('marks the app as the service that azd deploys', () => {
    const [service] = Object.keys(parse(readFileSync('azure.yaml', 'utf8')).services);
    expect(ofType('Microsoft.Web/sites')[0].tags).toContain(`'azd-service-name', '${service}'`);
  });
});
