import type { Finding } from './finding.ts';

/** The job under which `caretaker delete` keeps its records. No timer runs it, and no configuration has it. */
export const DELETE_JOB = 'delete';

/** The job under which `rbac --apply` is journalled. */
export const RBAC_JOB = 'rbac';

/** The verdict on an object that a person has named. */
export const NAMED = 'named';

export function isNamed({ verdict }: Pick<Finding, 'verdict'>): boolean {
  return verdict === NAMED;
}
