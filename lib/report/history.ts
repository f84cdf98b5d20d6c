import { UsageError } from '../base/errors.ts';
import { suggest } from '../base/text.ts';
import { parseDate } from '../base/date.ts';
import { parseDuration } from '../base/duration.ts';
import { checkRunId, concerns, namesIn, tookNamespace } from '../model/journal-queries.ts';
import { DELETE_JOB, RBAC_JOB } from '../model/named.ts';
import { RESTORE_JOB } from '../restore/restorer.ts';
import { parseObjectQuery } from '../kube/spelling.ts';
import { type History, readHistory } from '../store/history.ts';
import type { Store } from '../store/store.ts';
import { JOBS } from '../jobs/index.ts';

/** A question to the journal, as typed on the command line or in a URL. */
export interface HistoryQuery {
  clusters?: string[];
  job?: string;
  object?: string;
  namespace?: string;
  run?: string;
  since?: string;
  until?: string;
  limit?: number;
}

const DEFAULT_HISTORY_LIMIT = 100;

export function queryHistory(store: Store, query: HistoryQuery, now: number, signal: AbortSignal): Promise<History> {
  const { clusters, job, namespace, run, since, until } = query;
  const jobs = [...JOBS.map(({ name }) => name), DELETE_JOB, RESTORE_JOB, RBAC_JOB];
  if (job && !jobs.includes(job)) throw new UsageError(`There is no job "${job}". ${suggest(job, jobs)}`);
  const object = query.object ? parseObjectQuery(query.object, namespace) : undefined;
  return readHistory(store, {
    signal,
    clusters,
    job,
    runId: run && checkRunId(run),
    since: since ? parsePast(since, now) : undefined,
    until: until ? parsePast(until, now) : undefined,
    names: object && namesIn(object),
    matches: (entry) =>
      tookNamespace(entry, namespace) ||
      (object ? concerns(entry, object) : !namespace || entry.object.namespace === namespace),
    limit: query.limit ?? (run ? Infinity : DEFAULT_HISTORY_LIMIT),
  });
}

export function parsePast(text: string, now: number): number {
  const time = parseDate(text) ?? now - (parseDuration(text) ?? Number.NaN);
  if (!Number.isNaN(time)) return time;
  throw new UsageError(`"${text}" is not a time. Write how long ago, such as 2h, or a date such as 2030-01-31T09:00Z.`);
}
