import { randomUUID } from 'node:crypto';
import { chmodSync } from 'node:fs';
import path from 'node:path';
import tls from 'node:tls';
import { beforeEach } from 'vitest';
import { afterFile } from './after-file.ts';
import { AKS_RESOURCE, startAzureStandIn } from './azure-stand-in.ts';
import type { Bed } from './bed.ts';
import { scratchFile, scratchFolder } from './scratch.ts';

export { AKS_RESOURCE, refusal, SUBSCRIPTION } from './azure-stand-in.ts';

/** The stand-ins for Azure and for the `az` command, for one test file. They are reset before each test. */
export async function startAzure({ plane, proxy }: Bed) {
  const azure = await startAzureStandIn(plane, proxy.url);
  const { url } = azure;
  beforeEach(() => azure.reset());
  afterFile(() => azure.close());

  // The SDKs take no certificate authority from the environment of a process that is already running.
  const { createSecureContext } = tls;
  tls.createSecureContext = (options) => createSecureContext({ ...options, ca: options?.ca ?? plane.tls.cert });
  afterFile(() => void (tls.createSecureContext = createSecureContext));

  return {
    ...azure,

    /** The SDK keeps what it could not send in the temporary folder. */
    insightsSettings: {
      APPLICATIONINSIGHTS_CONNECTION_STRING: `InstrumentationKey=${randomUUID()};IngestionEndpoint=${url}/`,
      TMPDIR: scratchFolder(),
    },

    /** The environment of a CLI whose user has run `az login`, or has not. Its PATH has no real `az`. */
    laptop({ signedIn = true } = {}) {
      const script = `#!${process.execPath}
        const resource = process.argv[process.argv.indexOf('--resource') + 1];
        const accessToken = resource === '${AKS_RESOURCE}' ? '${plane.tokens.admin}' : 'token for ' + resource;
        console.log(JSON.stringify({ accessToken, expires_on: Math.floor(Date.now() / 1000) + 3600 }));`;
      const az = scratchFile(signedIn ? 'az' : 'nothing', script);
      chmodSync(az, 0o755);
      const authority = scratchFile('ca.pem', plane.tls.cert);
      return { PATH: path.dirname(az), NODE_EXTRA_CA_CERTS: authority, CARETAKER_ARM_ENDPOINT: url };
    },
  };
}
