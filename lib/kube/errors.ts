import * as z from 'zod';
import { CaretakerError, codeOf, messageOf } from '../base/errors.ts';
import { parseJson, truncate } from '../base/text.ts';

export type Failure =
  | 'unreachable'
  | 'timeout'
  | 'tls'
  | 'unauthorized'
  | 'forbidden'
  /** The server knows the kind, and says that this object does not exist. */
  | 'not-found'
  /** Any other 404: the kind is not served. */
  | 'unknown-kind'
  | 'conflict'
  | 'expired'
  | 'invalid'
  | 'throttled'
  /** A PodDisruptionBudget refused an eviction. */
  | 'disruption-budget'
  | 'server-error'
  | 'bad-response'
  | 'too-large'
  | 'refused';

export interface Details {
  /** What to do about it. */
  hint?: string;
  /** Who refused a write, such as `the webhook policy.example.com`, if that was an admission check. */
  refuser?: string;
  /** The statement without the server's own words, which may quote the object. */
  discreetStatement?: string;
}

/** Branch on `failure`, never on the message. */
export class KubeError extends CaretakerError {
  override readonly name: string = 'KubeError';
  readonly refuser: string | undefined;

  /** `statement` says what happened. The message is that, followed by the hint. */
  constructor(
    readonly failure: Failure,
    readonly statement: string,
    readonly details: Details = {},
  ) {
    super([statement, details.hint].filter(Boolean).join(' '));
    this.refuser = details.refuser;
  }

  /** The same error, with nothing that the server may have quoted from the object. */
  discreet(): KubeError {
    return new KubeError(this.failure, this.details.discreetStatement ?? this.statement, this.details);
  }
}

/** For work that our own roles do not cover: where the error is a missing right, it gives this advice instead. */
export function withRightsHint(error: CaretakerError, hint: string): CaretakerError {
  const lacksRight = error instanceof KubeError && error.details.hint === GRANT_ROLES;
  return lacksRight ? new KubeError(error.failure, error.statement, { ...error.details, hint }) : error;
}

export function isFailure(error: unknown, ...failures: Failure[]): error is KubeError {
  return error instanceof KubeError && failures.includes(error.failure);
}

const statusSchema = z.object({
  kind: z.literal('Status'),
  message: z.string().default(''),
  details: z
    .object({
      kind: z.string().optional(),
      name: z.string().optional(),
      causes: z.array(z.object({ reason: z.string().optional(), message: z.string().optional() })).optional(),
    })
    .optional(),
});

const GRANT_ROLES = 'Grant the roles that "caretaker rbac" prints.';

const BY_STATUS: Readonly<Record<number, readonly [Failure, string]>> = {
  401: ['unauthorized', 'Sign in again, or renew the credential for this cluster.'],
  403: ['forbidden', GRANT_ROLES],
  404: ['unknown-kind', "Check the server's address, and that the kind's CRD is installed."],
  409: ['conflict', 'The object changed after it was read; the next run reads it again.'],
  410: ['expired', 'The list outlived its snapshot; the next run starts it again.'],
  422: ['invalid', 'The object is not valid as this write would leave it. Check the field that the answer names.'],
  429: ['throttled', "Try again later, or raise this identity's API priority."],
};
const SERVER_ERROR = ['server-error', "Check the API server's health, then try again."] as const;
const REFUSED = ['refused', "Check the server's address and the cluster's admission webhooks."] as const;
const LONGEST_QUOTE = 400;
const LONGEST_NAME = 100;
const RBAC_DENIAL = /^\S+(?: "[^"]*")? is forbidden: User "[^"]*" cannot \w+ resource/;

// Admission answers with any status, most often 403. Only the words that the API server puts around it say who refused.
const REFUSERS: readonly (readonly [pattern: RegExp, refuser: string, hint: string])[] = [
  [
    /admission webhook "([^"]+)" denied the request/,
    'the webhook',
    'Change the object or the policy, or ask its owner for an exception.',
  ],
  [
    /failed calling webhook "([^"]+)"/,
    'the unreachable webhook',
    'Fix its server, or remove its webhook configuration.',
  ],
  [
    /ValidatingAdmissionPolicy '([^']+)'/,
    'the admission policy',
    'Change the object or the policy, or ask its owner for an exception.',
  ],
  [
    /violates PodSecurity "([^"]+)"/,
    'the Pod Security level',
    "Change the pod, or the namespace's pod-security.kubernetes.io/enforce label.",
  ],
  [
    /(?:exceeded|failed|status unknown for) quota: ([\w.-]+)/,
    'the quota',
    'Raise that ResourceQuota, or free some of it.',
  ],
];
const ADMISSION_HINT = 'An admission check refused it, so roles will not help. Fix what the answer names.';

/** `what` is the request in words, such as `list secrets in kube-system`. */
export function errorForStatus(what: string, status: number, body: Buffer): KubeError {
  // Only a Status is quoted: any other body may be a proxy's page, or part of an object.
  const { data } = statusSchema.safeParse(parseJson(body.toString()));
  if (status === 404 && data?.details?.name) {
    // What a create lacks is not the object but its namespace.
    const cause =
      data.details.kind === 'namespaces'
        ? `the namespace ${data.details.name} does not exist. Check the cluster, or create the namespace.`
        : 'it does not exist.';
    return new KubeError('not-found', `Cannot ${what}: ${cause}`);
  }
  const budget = data?.details?.causes?.find(({ reason }) => reason === 'DisruptionBudget');
  if (budget)
    return new KubeError('disruption-budget', `Cannot ${what}: ${truncate(budget.message ?? '', LONGEST_QUOTE)}.`);
  const words = data?.message ?? '';
  // The server gives this refusal the status 500, and no cause.
  if (words.includes('more than one PodDisruptionBudget')) {
    const fix = 'Narrow their selectors so that only one covers it.';
    return new KubeError('disruption-budget', `Cannot ${what}: it is under several disruption budgets. ${fix}`);
  }
  const [failure, usualHint] = BY_STATUS[status] ?? (status >= 500 ? SERVER_ERROR : REFUSED);
  const isRbac = RBAC_DENIAL.test(words);
  const [pattern, title, refusersHint] = REFUSERS.find(([each]) => each.test(words)) ?? [];
  const refuser = pattern && `${title} ${truncate(pattern.exec(words)?.[1] ?? '', LONGEST_NAME)}`;
  const hint =
    refusersHint ?? (status === 403 && !isRbac && / is forbidden: /.test(words) ? ADMISSION_HINT : usualHint);
  const sentence = (detail: string | undefined): string =>
    `Cannot ${what}: the API server answered ${status}${detail ? ` (${detail})` : ''}.`;
  const discreetStatement = isRbac ? undefined : sentence(refuser && `denied by ${refuser}, whose words are left out`);
  return new KubeError(failure, sentence(truncate(words, LONGEST_QUOTE)), { hint, refuser, discreetStatement });
}

export function errorForSocket(what: string, host: string, error: unknown, hint?: string): KubeError {
  const code = codeOf(error) ?? messageOf(error);
  if (/CERT|SSL|TLS|SIGNATURE|EPROTO/.test(code)) {
    const advice = "Check the kubeconfig's certificate authority, server name and client certificate.";
    return new KubeError('tls', `Cannot ${what}: the TLS handshake with ${host} failed (${code}). ${advice}`);
  }
  const advice = hint ?? 'Check that the cluster is running, and that this machine has a route to it.';
  return new KubeError('unreachable', `Cannot ${what}: the connection to ${host} failed (${code}). ${advice}`);
}
