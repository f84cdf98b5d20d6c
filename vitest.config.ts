import { defineConfig } from 'vitest/config';
import { SlowFirstSequencer } from './test/support/sequencer.ts';
import { SkipReporter } from './test/support/skip-reporter.ts';

const SCRATCH = 'test/support/global-scratch.ts';
const everyTier = { setupFiles: 'test/support/setup.ts' };
const onRealParts = {
  setupFiles: [everyTier.setupFiles, 'test/support/programs-setup.ts'],
  globalSetup: [SCRATCH, 'test/support/global-setup.ts'],
  // Several control planes share a few cores. Each then spends less on scheduling and on collecting garbage.
  env: { GOMAXPROCS: '1', GOGC: '300' },
  testTimeout: 180_000,
  hookTimeout: 180_000,
  expect: { poll: { timeout: 60_000, interval: 50 } },
};

/** These load the function app, which registers itself once in a process, or point Azure's SDKs at stand-ins. */
const ON_AZURE = [
  'test/azure/{fleet,telemetry}',
  'test/fleet/blast-radius',
  'test/functions/*',
  'test/infra/deployment',
  'test/jobs/{node-health/replacement,pulumi-updates/watch}',
  'test/plans/money',
  'test/service/routes',
].map((files) => `${files}.test.ts`);

export default defineConfig({
  test: {
    // Most of a test's time is spent waiting for a real control plane.
    maxWorkers: 4,
    reporters: ['default', new SkipReporter()],
    sequence: { sequencer: SlowFirstSequencer },
    projects: [
      {
        test: {
          ...everyTier,
          name: 'unit',
          include: ['test/unit/**/*.test.ts'],
          globalSetup: SCRATCH,
          testTimeout: 60_000,
          // Importing the product anew for each file would take longer than the tests, which share no state.
          isolate: false,
        },
      },
      {
        test: {
          ...onRealParts,
          name: 'integration',
          include: ['test/**/*.test.ts'],
          exclude: ['test/{unit,nodes,faults}/**', ...ON_AZURE],
          isolate: false,
        },
      },
      { test: { ...onRealParts, name: 'azure', include: ON_AZURE } },
      {
        test: {
          ...onRealParts,
          name: 'faults',
          include: ['test/faults/**/*.test.ts'],
        },
      },
      { test: { ...onRealParts, name: 'nodes', include: ['test/nodes/**/*.test.ts'] } },
    ],
  },
});
