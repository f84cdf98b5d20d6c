import { gzipSync } from 'node:zlib';
import pMap from 'p-map';
import { describe, expect, test } from 'vitest';
import { Connection, DEFAULT_RETRY_POLICY } from '../../lib/kube/connection.ts';
import { findResource } from '../../lib/kube/discovery.ts';
import { bearer, cachedCredentials } from '../../lib/kube/endpoint.ts';
import { ApiReader } from '../../lib/kube/api-reader.ts';
import { wholeObjectSchema } from '../../lib/kube/objects.ts';
import { CONFIG_MAPS, pathOf, qualifiedName, SECRETS } from '../../lib/kube/resources.ts';
import { MINOR_VERSION, startBed } from '../support/bed.ts';
import type { Fault } from '../support/proxy.ts';

const { admin, proxy, plane } = await startBed();
const NAMES = ['a', 'b', 'c', 'd', 'e'];
await pMap(NAMES, (name) => admin.create(SECRETS, { metadata: { namespace: 'default', name } }));

function reader({
  tokens = [plane.tokens.admin],
  signal = new AbortController().signal,
  requestTimeout = 20_000,
} = {}) {
  const credentials = cachedCredentials(async () => ({
    credential: bearer(tokens.length > 1 ? tokens.shift()! : tokens[0]!),
    expiresAt: Infinity,
  }));
  const endpoint = { server: new URL(proxy.url), ca: plane.tls.cert, credentials };
  return new ApiReader(new Connection(endpoint, { ...DEFAULT_RETRY_POLICY, firstBackoff: 1, requestTimeout }), signal);
}

const list = async (from = reader()) =>
  (await from.listMetadata(SECRETS, { pageSize: 2 })).map(({ metadata }) => metadata.name);
const isLaterPage = ({ query }) => query.continue !== undefined;

describe('a list', () => {
  test('follows continue to the end, asking for metadata alone under our own name', async () => {
    expect(await list()).toEqual(NAMES);
    expect(proxy.requests).toHaveLength(3);
    expect(proxy.requests[0]?.headers).toMatchObject({
      accept: expect.stringContaining('as=PartialObjectMetadataList'),
      'user-agent': expect.stringMatching(/^kube-caretaker\/\d/),
    });
  });

  test('is compressed when it is large, and bounded after inflating', async () => {
    const metadata = { namespace: 'kube-public', name: 'large' };
    await admin.create(CONFIG_MAPS, { metadata, data: { text: 'x'.repeat(500_000) } });
    const read = (maxBytes: number) => reader().list(CONFIG_MAPS, wholeObjectSchema, { ...metadata, maxBytes });
    expect(await read(600_000)).toMatchObject([{ metadata }]);
    expect(proxy.requests[0]?.headers['accept-encoding']).toBe('gzip');
    await expect(read(400_000)).rejects.toMatchObject({ failure: 'too-large' });

    const body = gzipSync('{"metadata":{},"items":[]}').subarray(0, -4);
    proxy.intercept(() => ({ status: 200, headers: { 'content-encoding': 'gzip' }, body }));
    await expect(read(1000)).rejects.toMatchObject({ failure: 'bad-response' });
  });

  test('goes on past an empty page', async () => {
    proxy.once(isLaterPage, ({ query }) => ({
      status: 200,
      body: JSON.stringify({ metadata: { continue: query.continue }, items: [] }),
    }));
    expect(await list()).toEqual(NAMES);
  });

  test.each<[Fault]>([[{ status: 410 }], [{ status: 429 }], [{ status: 503 }], ['reset'], ['cut']])(
    'is whole, with nothing twice, after one %j',
    async (fault) => {
      proxy.once(isLaterPage, () => fault);
      expect(await list()).toEqual(NAMES);
    },
  );

  test.each<[Fault, string]>([
    [{ status: 401 }, 'unauthorized'],
    [{ status: 403 }, 'forbidden'],
    [{ status: 410 }, 'expired'],
    [{ status: 429 }, 'throttled'],
    [{ status: 429, headers: { 'retry-after': '3600' } }, 'throttled'],
    [{ status: 500 }, 'server-error'],
    [{ status: 302 }, 'refused'],
    ['reset', 'unreachable'],
    ['cut', 'unreachable'],
    [{ status: 200, body: '<html>Sign in</html>' }, 'bad-response'],
    [{ status: 200, body: '{"metadata":{}}' }, 'bad-response'],
    [{ status: 200, body: '{"metadata":{},"items":[{}]}' }, 'bad-response'],
    [{ status: 206, body: '{"metadata":{},"items":[]}' }, 'bad-response'],
  ])('is an error, never a short list, when a later page always gets %j', async (fault, failure) => {
    proxy.intercept((request) => (isLaterPage(request) ? fault : undefined));
    await expect(list()).rejects.toMatchObject({ failure });
  });

  test('has a deadline, and does not wait for it twice', async () => {
    proxy.intercept(() => 'stall');
    await expect(list(reader({ requestTimeout: 300 }))).rejects.toMatchObject({ failure: 'timeout' });
    expect(proxy.requests.length).toBeLessThanOrEqual(1);
  });

  test('waits as Retry-After asks, until the run is stopped', async () => {
    const stop = new AbortController();
    proxy.intercept(() => {
      setTimeout(() => stop.abort(new Error('stopped')), 300);
      return { status: 429, headers: { 'retry-after': '9' } };
    });
    await expect(list(reader({ signal: stop.signal }))).rejects.toThrow('stopped');
    expect(proxy.requests).toHaveLength(1);
  });

  test('refreshes the token once on a 401', async () => {
    expect(await list(reader({ tokens: ['expired', plane.tokens.admin] }))).toEqual(NAMES);
    await expect(list(reader({ tokens: ['expired', 'wrong', plane.tokens.admin] }))).rejects.toMatchObject({
      failure: 'unauthorized',
    });
  });

  test('can be capped in size', async () => {
    await expect(reader().listMetadata(SECRETS, { maxBytes: 100 })).rejects.toMatchObject({ failure: 'too-large' });
  });
});

test('an object is absent only when the server says so of that object', async () => {
  const key = { namespace: 'default', name: 'missing' };
  expect(await reader().getMetadata(SECRETS, key)).toBeUndefined();
  const widgets = { apiVersion: 'example.com/v1', kind: 'Widget', plural: 'widgets' };
  await expect(reader().getMetadata(widgets, key)).rejects.toMatchObject({ failure: 'unknown-kind' });
  proxy.intercept(() => ({ status: 404, body: 'no such route' }));
  await expect(reader().getMetadata(SECRETS, key)).rejects.toMatchObject({ failure: 'unknown-kind' });
});

test('a create in a missing namespace names the namespace as what is missing', async () => {
  await expect(admin.create(SECRETS, { metadata: { namespace: 'nowhere', name: 'new' } })).rejects.toThrow(
    'Cannot create secrets nowhere/new: the namespace nowhere does not exist. Check the cluster, or create the namespace.',
  );
});

test('no name can address a collection or another path', () => {
  for (const name of ['', '.', '..'])
    expect(() => pathOf(SECRETS, { namespace: 'default', name })).toThrow('not the name');
  expect(pathOf(SECRETS, { namespace: 'default', name: 'a/../b?c' })).toBe(
    '/api/v1/namespaces/default/secrets/a%2F..%2Fb%3Fc',
  );
});

test.each(['aggregated', 'per group'])('discovery, %s, finds kinds as kubectl spells them', async (style) => {
  // An older server ignores the aggregated type.
  if (style === 'per group')
    proxy.intercept(({ headers }) => {
      headers.accept = 'application/json';
    });
  const discovery = await reader().discover();
  const spellings = [
    'Pod',
    'po',
    'PODS',
    'jobs.batch',
    'deploy',
    'deployments.v1.apps',
    'event',
    'events.events.k8s.io',
    'jobs.apps',
  ];
  const found = spellings
    .map((spelling) => findResource(discovery, spelling))
    .map((resource) => resource && qualifiedName(resource));
  expect(found).toEqual([
    'pods',
    'pods',
    'pods',
    'jobs.batch',
    'deployments.apps',
    'deployments.apps',
    'events',
    'events.events.k8s.io',
    undefined,
  ]);
  expect(proxy.requests.length > 2).toBe(style === 'per group' || MINOR_VERSION < 30);
});
