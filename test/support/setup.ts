import path from 'node:path';
import fc from 'fast-check';
import { afterAll } from 'vitest';
import { runCleanups } from './after-file.ts';
import './end-on-sigterm.ts';
import './loopback-guard.mjs';
import { scratchFolder } from './scratch.ts';

await runCleanups();
afterAll(runCleanups);

// No test, and no process that one starts, can reach the user's own cluster, store or proxy.
const home = scratchFolder();
process.env.KUBECONFIG = path.join(home, 'no-kubeconfig');
process.env.XDG_STATE_HOME = home;
process.env.NODE_OPTIONS = `--import ${new URL('loopback-guard.mjs', import.meta.url).href}`;
for (const name of Object.keys(process.env)) {
  if (
    /^((https?|all|no)_proxy|NODE_EXTRA_CA_CERTS|FORCE_COLOR|CARETAKER_(CONFIG|STATE)|KUBERNETES_SERVICE_HOST)$/i.test(
      name,
    )
  )
    delete process.env[name];
}

fc.configureGlobal({ seed: 20_300_131 });
