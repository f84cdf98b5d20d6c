import { renameSync, rmSync, writeFileSync } from 'node:fs';
import fc from 'fast-check';
import { beforeAll, describe, expect, test } from 'vitest';
import { findJob, SWEEP_JOBS } from '../../lib/jobs/index.ts';
import { BlobStore } from '../../lib/azure/blob-store.ts';
import { emptyStorage } from '../support/storage.ts';
import { sweep } from '../support/bed.ts';
import { startCli } from '../support/cli.ts';
import { isWrite } from '../support/proxy.ts';
import { isClosingEvent } from './faults.ts';
import { startSweepIncidents } from './sweep-incidents.ts';
import { ageLocks, beginTrial } from './trial.ts';

const [{ bed, incidents }, azurite] = await Promise.all([startSweepIncidents(), emptyStorage()]);
const { proxy } = bed;

describe.each(incidents)('a sweep by $name', (incident) => {
  /** Numbers of requests in a clean run: every write, the read before them and a few more by lot. */
  let moments: number[] = [];
  let firstWrite = 0;
  /** The closing Event needs no store, so this is the last write before it. */
  let lastRecordedWrite = 0;

  beforeAll(async () => {
    await incident.prepare?.();
    await (await beginTrial(bed, incident)).run();
    const writes = proxy.requests.flatMap((request, index) => (isWrite(request) ? [index + 1] : []));
    firstWrite = writes[0] ?? proxy.requests.length + 1;
    lastRecordedWrite = proxy.requests.findLastIndex((each) => isWrite(each) && !isClosingEvent(each)) + 1;
    const byLot = fc.sample(fc.integer({ min: 1, max: proxy.requests.length }), 3);
    moments = [...new Set([...writes, firstWrite - 1, ...byLot])];
  });

  const atRequest = (moment: number, act: Parameters<typeof proxy.once>[1]) =>
    proxy.once(() => proxy.requests.length >= moment, act);

  test('loses nothing when its process is killed', async () => {
    const delays = fc.sample(fc.nat(40), { numRuns: moments.length, unbiased: true });
    const signals = new Set();
    for (const [moment, delay] of moments.flatMap((each, index) => [
      [each, 0],
      [each, delays[index]],
    ])) {
      const trial = await beginTrial(bed, incident);
      const { child, ended } = startCli([
        'sweep',
        incident.job,
        '--apply',
        '--config',
        bed.configFile(trial.jobs),
        '--state',
        trial.store.location,
      ]);
      atRequest(moment!, () => void setTimeout(() => child.kill('SIGKILL'), delay));
      await ended;
      signals.add(child.signalCode);
      await proxy.idle();
      await trial.expectNothingLost();
      ageLocks(trial.store.location);
      await trial.expectRecovery();
    }
    expect(signals).toContain('SIGKILL');
  });

  test('loses nothing when the store is taken away', async () => {
    for (const moment of moments) {
      const trial = await beginTrial(bed, incident);
      const { location } = trial.store;
      atRequest(moment, () => {
        renameSync(location, `${location}-away`);
        writeFileSync(location, '');
      });
      const { problems } = await trial.run();
      rmSync(location);
      renameSync(`${location}-away`, location);
      await trial.expectNothingLost();
      const mustReport = moment <= lastRecordedWrite;
      expect(mustReport && problems.length === 0, 'a lost store goes unreported').toBe(false);
      expect(incident.changes.length === 0 ? problems : []).toEqual([]);
      ageLocks(location);
      await trial.expectRecovery();
    }
  });

  test('stops when it loses its lease', async () => {
    const trial = await beginTrial(bed, incident, { store: new BlobStore(azurite.blobs) });
    atRequest(firstWrite - 1, async () => {
      await azurite.blobs
        .getContainerClient('state')
        .getBlobClient(`locks/test/${incident.job}`)
        .getBlobLeaseClient()
        .breakLease(0);
      return 'stall' as const;
    });
    expect((await trial.run()).problems).toContainEqual(expect.stringContaining('was lost'));
    expect(await trial.expectNothingLost()).toEqual([]);
    await trial.expectRecovery();
  });

  test('ends at its own deadline, though a request would wait for ever', async () => {
    const trial = await beginTrial(bed, incident);
    const job = findJob(SWEEP_JOBS, incident.job);
    const caretaker = bed.caretaker(trial.jobs, { store: trial.store, retryPolicy: { requestTimeout: 1e9 } });
    atRequest(firstWrite - 1, () => 'stall');
    const report = await sweep(caretaker, job.name, { job: { ...job, sweep: { ...job.sweep, deadline: 1500 } } });
    expect(report.errors).toContainEqual(expect.stringContaining('reached its deadline'));
    await trial.expectRecovery();
  });
});
