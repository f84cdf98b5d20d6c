import { expect, test } from 'vitest';
import { rbacResource } from '../../lib/operations/role-changes.ts';
import { ENO_CRDS } from '../../lib/sandbox/fixtures/eno.ts';
import { GARDENER_CRDS } from '../../lib/sandbox/fixtures/gardener.ts';
import { PULUMI_CRDS } from '../../lib/sandbox/fixtures/pulumi.ts';
import { startBed } from '../support/bed.ts';
import { grantingOn, jobsIn } from '../cli/granting.ts';

const bed = await startBed({ crds: [...ENO_CRDS, ...PULUMI_CRDS, ...GARDENER_CRDS] });
const { admin } = bed;
const { failures, grant } = grantingOn(bed);

test('with any one rule removed, doctor names it', async () => {
  const jobs = jobsIn('enforce');
  await admin.createNamespace('garden');
  for (const { kind, metadata, rules } of (await grant(jobs)).roles) {
    for (const rule of rules!) {
      await admin.patch(rbacResource(kind), metadata, { rules: rules!.filter((other) => other !== rule) });
      const name = rule.resources[0] === '*' ? 'every kind' : rule.resources[0]!.split('/')[0];
      await expect
        .poll(() => failures(jobs))
        .toContainEqual(expect.stringContaining(`May not ${rule.verbs[0]} ${name}`));
      bed.proxy.reset();
    }
    await admin.patch(rbacResource(kind), metadata, { rules });
  }
}, 400_000);
