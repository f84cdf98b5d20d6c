import * as z from 'zod';
import { consequencesSchema } from '../store/consequences.ts';
import { objectRefSchema, outcomeSchema } from '../store/journal.ts';
import { HOLD_CAUSES } from './hold.ts';

// The JSON that the CLI prints and the HTTP API returns. Scripts depend on it: add, but never rename or remove.

export const reportedFindingSchema = z.object({
  object: objectRefSchema,
  verdict: z.string(),
  reason: z.string(),
  /** The person or team that the object or its namespace names under one of `ownerKeys`. */
  owner: z.string().optional(),
  action: z.string().optional(),
  outcome: outcomeSchema.optional(),
  heldBy: z.enum(HOLD_CAUSES).optional(),
  /** Why the outcome is `held`, `changed` or `failed`. */
  why: z.string().optional(),
  /** The action does not put the object right, so `status` counts the finding as open even once it is done. */
  staysOpen: z.boolean().optional(),
  /** An attempt got no clear answer, so the write may have gone through whatever the outcome says. */
  uncertain: z.boolean().optional(),
  /** The objects that its delete takes along, other than a namespace's contents: how many, and the first of them. */
  dependents: z.object({ count: z.number(), objects: z.array(objectRefSchema) }).optional(),
  /** Kinds and API groups that could not be searched for dependents. */
  unchecked: z.array(z.string()).optional(),
  ...consequencesSchema.shape,
  expiresAt: z.string().optional(),
  /** What the `caretaker delete` commands in `reason` would delete, and with which flags. */
  advisedDeletes: z.array(z.object({ objects: z.array(objectRefSchema), flags: z.array(z.string()) })).optional(),
  evidence: z.record(z.string(), z.unknown()).optional(),
});
export type ReportedFinding = z.output<typeof reportedFindingSchema>;

export const runReportSchema = z.object({
  runId: z.string(),
  cluster: z.string(),
  job: z.string(),
  mode: z.enum(['off', 'observe', 'enforce']),
  dryRun: z.boolean(),
  status: z.enum(['complete', 'partial', 'failed', 'skipped']),
  /** Why the run was skipped. */
  reason: z.string().optional(),
  configHash: z.string(),
  startedAt: z.string(),
  durationMs: z.number(),
  scanned: z.number(),
  figures: z.record(z.string(), z.number()),
  /** The currency of `figures.monthlyCost`. */
  currency: z.string().optional(),
  errors: z.array(z.string()),
  findings: z.array(reportedFindingSchema),
});
export type RunReport = z.output<typeof runReportSchema>;

/** The action was carried out, or had nothing left to do. */
export function isResolved({ outcome }: Pick<ReportedFinding, 'outcome'>): boolean {
  return outcome === 'done' || outcome === 'already-gone' || outcome === 'terminating';
}

/** It was carried out, or in a dry run would be. */
export function wentThrough(finding: Pick<ReportedFinding, 'outcome'>): boolean {
  return finding.outcome === 'planned' || isResolved(finding);
}

export function plannedIn(runs: readonly RunReport[]): ReportedFinding[] {
  return runs.flatMap(({ findings }) => findings).filter(({ outcome }) => outcome === 'planned');
}

export function isOpen(finding: ReportedFinding): boolean {
  return finding.staysOpen === true || !isResolved(finding);
}
