import { type ChildProcess, fork, spawn } from 'node:child_process';
import { once } from 'node:events';
import path from 'node:path';
import type { Readable } from 'node:stream';
import { build } from './build.ts';

export const CLI = path.join(await build('cli'), 'cli', 'caretaker.js');

export interface CliOptions {
  env?: NodeJS.ProcessEnv;
  nodeArgs?: string[];
}

/** Starts the bundled command in a process of its own. `output` fills as it runs. */
export function startCli(args: string[], { env, nodeArgs = [] }: CliOptions = {}) {
  const child = spawn(process.execPath, [...nodeArgs, CLI, ...args], { env: { ...process.env, ...env } });
  const output = { stdout: '', stderr: '' };
  child.stdout.setEncoding('utf8').on('data', (text) => (output.stdout += text));
  child.stderr.setEncoding('utf8').on('data', (text) => (output.stderr += text));
  const ended = once(child, 'close').then(() => resultOf(output.stdout, output.stderr, child.exitCode));
  return { child, output, ended };
}

const idle = new Set<ChildProcess>();

/** Runs the bundled command to its end. A process that has run an earlier one serves, unless Node itself is given options. */
export async function cli(args: string[], options: CliOptions = {}) {
  const configuresNode = options.nodeArgs ?? Object.keys(options.env ?? {}).some((name) => /^(NODE|SSL)_/.test(name));
  if (configuresNode) return startCli(args, options).ended;

  const [child = startCliProcess()] = idle;
  idle.delete(child);
  child.send({ args, env: { ...process.env, ...options.env } });
  const [stdout, stderr] = await Promise.all([untilEndOfRun(child.stdout!), untilEndOfRun(child.stderr!)]);
  if (stdout.status === undefined) throw new Error(`caretaker ${args.join(' ')} crashed:\n${stderr.text}`);
  idle.add(child);
  return resultOf(stdout.text, stderr.text, stdout.status);
}

function startCliProcess() {
  const child = fork(new URL('cli-process.mjs', import.meta.url), [CLI], { execArgv: [], silent: true });
  return child.once('exit', () => idle.delete(child));
}

/** `cli-process.mjs` ends each run with its exit status, between two NULs. A crash gives none. */
async function untilEndOfRun(stream: Readable): Promise<{ text: string; status?: number }> {
  let text = '';
  for await (const chunk of stream.setEncoding('utf8').iterator({ destroyOnReturn: false })) {
    text += chunk;
    const [before, status, after] = text.split('\0');
    if (after !== undefined) return { text: before!, status: Number(status) };
  }
  return { text };
}

function resultOf(stdout: string, stderr: string, status: number | null) {
  return { stdout, stderr, status, json: () => JSON.parse(stdout) };
}
