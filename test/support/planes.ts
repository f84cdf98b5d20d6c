import { rmSync } from 'node:fs';
import { isDeepStrictEqual } from 'node:util';
import { inject } from 'vitest';
import { NEVER_ABORTED } from '../../lib/base/time.ts';
import { type ControlPlane, type ControlPlaneOptions, startControlPlane } from '../../lib/sandbox/control-plane.ts';
import { waitFor } from '../../lib/sandbox/wait.ts';
import { afterFile } from './after-file.ts';
import { snapshot } from './etcd.ts';

type Server = Pick<ControlPlaneOptions, 'tls' | 'apiServerFlags'>;

let sparePlane: Awaited<ReturnType<typeof startReusable>> | undefined;

/**
 * A control plane that is as good as new, until the end of the test file. Starting one costs more than many a file's
 * tests, so the last file's serves if it has the same settings.
 */
export async function emptyPlane(server: Server): Promise<ControlPlane> {
  const spare = exchangeSpare(undefined);
  const fits = isDeepStrictEqual(spare?.server, server);
  await (fits ? spare?.empty() : spare?.plane.stop());
  const own = spare && fits ? spare : await startReusable(server);

  afterFile(async () => {
    await own.plane.stopControllers();
    await exchangeSpare(own)?.plane.stop();
  });
  return own.plane;
}

function exchangeSpare(next: typeof sparePlane) {
  const spare = sparePlane;
  sparePlane = next;
  return spare;
}

async function startReusable(server: Server) {
  const plane = await startControlPlane(inject('tools'), server);
  process.once('exit', () => rmSync(plane.folder, { recursive: true, force: true }));

  const groups = async () => {
    const { body } = await plane.admin.connection.send({ what: 'list groups', path: '/apis', signal: NEVER_ABORTED });
    return String(body);
  };
  const [restore, builtIn] = await Promise.all([snapshot(plane.etcd, '/registry/'), groups()]);

  /** Goes round the API, where finalizers and webhooks would be in the way. The server's caches follow etcd. */
  async function empty() {
    await restore();
    await waitFor('the added kinds to go', async () => (await groups()) === builtIn);
  }
  return { plane, server, empty };
}
