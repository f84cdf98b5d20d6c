// Runs the bundled command again and again, since loading it costs more than most commands do. Each run evaluates the
// entry file anew, with its own arguments and variables; the chunks that it imports stay loaded.
import { randomUUID } from 'node:crypto';
import { on } from 'node:events';
import { pathToFileURL } from 'node:url';

const [node, , cli] = process.argv;

process.on('disconnect', process.exit.bind(process));
process.exit = () => undefined;

for await (const [{ args, env }] of on(process, 'message')) {
  for (const name of Object.keys(process.env)) delete process.env[name];
  Object.assign(process.env, env);
  process.argv = [node, cli, ...args];
  process.exitCode = 0;

  await import(`${pathToFileURL(cli).href}?${randomUUID()}`);

  for (const signal of ['SIGINT', 'SIGTERM', 'SIGHUP']) process.removeAllListeners(signal);
  for (const stream of [process.stdout, process.stderr])
    stream.removeAllListeners('error').write(`\0${process.exitCode}\0`);
}
