import { defineConfig } from 'vitest/config';
import { SlowFirstSequencer } from './test/support/sequencer.ts';
import { SkipReporter } from './test/support/skip-reporter.ts';

const everyTier = { setupFiles: 'test/support/setup.ts' };
const onRealParts = {
  setupFiles: [everyTier.setupFiles, 'test/support/programs-setup.ts'],
  globalSetup: 'test/support/global-setup.ts',
  // Several control planes share a few cores. Each then spends less on scheduling and on collecting garbage.
  env: { GOMAXPROCS: '1', GOGC: '200' },
  testTimeout: 180_000,
  hookTimeout: 180_000,
  expect: { poll: { timeout: 60_000, interval: 50 } },
};

export default defineConfig({
  test: {
    // Most of a test's time is spent waiting for a real control plane.
    maxWorkers: 4,
    reporters: ['default', new SkipReporter()],
    sequence: { sequencer: SlowFirstSequencer },
    globalSetup: 'test/support/global-scratch.ts',
    projects: [
      {
        test: {
          ...everyTier,
          name: 'unit',
          include: ['test/unit/**/*.test.ts'],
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
          exclude: ['test/{unit,nodes,faults}/**'],
          isolate: false,
        },
      },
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
