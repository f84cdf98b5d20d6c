import { appendFileSync } from 'node:fs';
import { expect } from 'vitest';
import type { Caretaker } from '../../lib/fleet/caretaker.ts';
import { examineCluster } from '../../lib/operations/doctor.ts';
import { readRoles } from '../../lib/operations/role-changes.ts';
import { OLD_SEED } from '../../lib/sandbox/fixtures/gardener.ts';
import { type Bed } from '../support/bed.ts';
import { cli } from '../support/cli.ts';

const SETTINGS = {
  'inventory-gc': { upstreams: [{ namespace: 'default' }] },
  'node-health': {},
  'pulumi-updates': {},
  'stuck-namespaces': { after: 0 },
  teardown: { seedName: OLD_SEED, garden: 'test' },
  expiry: {},
  unused: {},
};
const ALL = Object.keys(SETTINGS);

/** The named jobs in one mode, and the rest off. */
export function jobsIn(mode: string, names = ALL) {
  return Object.fromEntries(
    Object.entries(SETTINGS).map(([job, settings]) => [
      job,
      names.includes(job) ? { ...settings, mode } : { mode: 'off' },
    ]),
  );
}

export const withoutSecrets = (caretaker: Caretaker) => ({
  ...caretaker,
  clusters: caretaker.clusters.map((cluster) => ({ ...cluster, readSecrets: false })),
});

/** Grants roles with `rbac`, and asks `doctor` about them. */
export function grantingOn(bed: Bed) {
  async function detailsOf(wanted: string, caretaker: Caretaker) {
    // Its own requests are not the job's.
    const before = bed.proxy.requests.length;
    const checks = await examineCluster(caretaker, { cluster: caretaker.clusters[0]! });
    bed.proxy.requests.length = before;
    return checks.filter(({ status }) => status === wanted).map(({ detail }) => detail);
  }
  const failures = (jobs: object) => detailsOf('failed', bed.caretaker(jobs, { unprivileged: true }));

  /** Gives the user `caretaker` what `rbac --apply` does for these jobs, and nothing else. */
  async function grant(jobs: object, { readSecrets = true } = {}) {
    const config = bed.configFile(jobs);
    appendFileSync(config, `readSecrets: ${readSecrets}\n`);
    const { status, stderr } = await cli(['rbac', '--user', 'caretaker', '--apply', '--config', config]);
    expect(status, stderr).toBe(0);
    const user = bed.caretaker(jobs, { unprivileged: true });
    await expect.poll(() => detailsOf('failed', readSecrets ? user : withoutSecrets(user))).toEqual([]);
    const roles = (await readRoles(bed.admin.reader)).filter(({ rules }) => rules);
    return { stderr, roles, rules: roles.flatMap(({ rules }) => rules ?? []) };
  }

  return { detailsOf, failures, grant };
}
