import { aroundEach, expect, vi } from 'vitest';
import { afterFile } from './after-file.ts';
import { concurrentTest } from './programs.ts';

// The next file may run in this process.
const variables = { ...process.env };
afterFile(() => {
  vi.useRealTimers();
  for (const name of Object.keys(process.env)) delete process.env[name];
  Object.assign(process.env, variables);
});

// Vitest reads a hook's parameters to find fixtures, and takes only a destructuring pattern here.
aroundEach((run, { task }) => (task.concurrent ? concurrentTest.run(task.context, run) : run()));
// While it is on, every promise in the process costs more.
afterFile(() => concurrentTest.disable());

// The global poll belongs to whichever test started last, and throws once that one has ended. Among concurrent tests,
// each must get its own.
const { poll } = expect;
expect.poll = (...args) => (concurrentTest.getStore()?.expect.poll ?? poll)(...args);
afterFile(() => void (expect.poll = poll));
