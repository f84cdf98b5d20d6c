import pMap from 'p-map';
import { Ledger, withCharges } from '../model/cost/charges.ts';
import type { Meter } from '../model/cost/meter.ts';
import { byCost } from '../model/cost/money.ts';
import { totalOf } from '../model/cost/prices.ts';
import type { Finding } from '../model/finding.ts';
import { isResolved, type ReportedFinding, type RunReport, wentThrough } from '../model/report.ts';

/** A finding as it is reported, beside the job's own. */
export interface Judged {
  reported: ReportedFinding;
  finding: Pick<Finding, 'action' | 'upcoming' | 'wastes'>;
}

/**
 * Sets the cost of each reported finding, in place, and gives them back with the most costly first. Each object counts
 * in one finding only, so the findings add up to the figures.
 */
export async function priceFindings(
  meter: Meter,
  judged: readonly Judged[],
): Promise<Pick<RunReport, 'findings' | 'figures' | 'currency'>> {
  const measured = await pMap(
    judged,
    async ({ reported, finding: { action, upcoming, wastes } }) => {
      if (reported.charges || isResolved(reported)) return reported;
      const change = action ?? upcoming;
      const cost = wastes ? meter.measure(wastes) : change && meter.measureChange(change);
      return Object.assign(reported, await cost);
    },
    { concurrency: 8 },
  );

  // What is carried out takes an object before what is only held, and a namespace before the things in it.
  const isCarriedOut = (finding: ReportedFinding): number => Number(wentThrough(finding));
  const size = ({ charges = [], object }: ReportedFinding): number => charges.length + (object.namespace ? 0 : 0.5);
  const costly = measured
    .filter(({ charges }) => charges)
    .toSorted((a, b) => isCarriedOut(b) - isCarriedOut(a) || size(b) - size(a));
  const ledger = new Ledger();
  for (const finding of costly) {
    const own = withCharges(finding, ledger.admit(finding.charges ?? []));
    for (const field of ['footprint', 'monthlyCost', 'currency', 'listPrices', 'charges'] as const)
      delete finding[field];
    Object.assign(finding, own);
  }

  const { footprint, monthlyCost } = totalOf(costly.flatMap(({ charges = [] }) => charges));
  return {
    findings: measured.toSorted(byCost),
    figures: monthlyCost === undefined ? {} : { ...footprint, monthlyCost },
    currency: costly.find(({ currency }) => currency)?.currency,
  };
}
