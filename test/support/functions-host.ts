import { randomUUID } from 'node:crypto';
import Module from 'node:module';
import type { QueueServiceClient } from '@azure/storage-queue';

// A stand-in for the Azure Functions host, which cannot be installed from a package registry. It supplies what the
// host's worker supplies, and invokes functions through the real SDK's own programming model.

export interface Binding {
  type: string;
  direction: string;
  [setting: string]: unknown;
}

interface Registered {
  name: string;
  bindings: Record<string, Binding>;
  handler: unknown;
}

/** A value as the host sends it to a worker: `{ json }`, `{ string }` or `{ http }`. */
export type TypedData = Record<string, unknown>;

export type FunctionsHost = Awaited<ReturnType<typeof loadFunctionApp>>;

/** Sets up what the host's worker supplies, once in a process, since the SDK keeps it and sends its model only once. */
function startWorker() {
  const worker = { app: newApp(), model: undefined };
  const core = {
    version: '3.0.0',
    hostVersion: '4.0.0',
    setProgrammingModel: (model) => (worker.model = model),
    getProgrammingModel: () => worker.model,
    registerFunction: (metadata, handler) => worker.app.functions.set(metadata.name, { ...metadata, handler }),
    registerHook: (name, callback) => ({ dispose: () => undefined, index: worker.app.hooks.push({ name, callback }) }),
    log: (level, _category, message) => worker.app.logs.push({ level, message }),
  };
  const loadModule = Reflect.get(Module, '_load');
  Reflect.set(Module, '_load', (request, ...rest) =>
    request === '@azure/functions-core' ? core : loadModule(request, ...rest),
  );
  return worker;
}

const newApp = () => ({
  functions: new Map<string, Registered>(),
  hooks: [] as { name: string; callback: (context: object) => unknown }[],
  logs: [] as { level: string; message: string }[],
});

let started: ReturnType<typeof startWorker> | undefined;

/** `load` imports the app. Set the app's settings in `process.env` first. */
export async function loadFunctionApp(load: () => Promise<unknown>) {
  const worker = (started ??= startWorker());
  const { functions, hooks, logs } = (worker.app = newApp());
  await load();
  const { model } = worker;
  /** What the host supplies for input bindings other than the trigger, by the binding's type. */
  const inputs = new Map<string, TypedData>();

  function triggerOf(name: string): Binding {
    return Object.values(functions.get(name)!.bindings).find(({ type }) => type.endsWith('Trigger'))!;
  }

  /** Resolves to the worker's response, or rejects with what the function threw. */
  async function invoke(name: string, trigger: TypedData, triggerMetadata: object = {}) {
    const { bindings, handler } = functions.get(name)!;
    const inputData = Object.entries(bindings)
      .filter(([, { direction }]) => direction === 'in')
      .map(([key, binding]) => ({ name: key, data: binding === triggerOf(name) ? trigger : inputs.get(binding.type) }));
    const invocation = model.getInvocationModel({
      invocationId: randomUUID(),
      request: { inputData, triggerMetadata },
      metadata: { name, bindings },
      log: (level, _category, message) => logs.push({ level, message }),
    });
    const { context, inputs: args } = await invocation.getArguments();
    return invocation.getResponse(context, await invocation.invokeFunction(context, args, handler));
  }

  return {
    functions,
    logs,
    inputs,
    triggerOf,
    invoke,
    fireTimer: (name: string) =>
      invoke(name, { json: JSON.stringify({ IsPastDue: false, Schedule: {}, ScheduleStatus: null }) }),

    /** Delivers the visible messages of a worker's queue, up to 32, side by side. Returns how many there were. */
    async deliver(name: string, queues: QueueServiceClient) {
      const queue = queues.getQueueClient(String(triggerOf(name).queueName));
      const { receivedMessageItems: messages } = await queue.receiveMessages({
        numberOfMessages: 32,
        visibilityTimeout: 600,
      });
      await Promise.all(
        messages.map(async ({ messageText, messageId, popReceipt }) => {
          await invoke(name, { string: Buffer.from(messageText, 'base64').toString() });
          await queue.deleteMessage(messageId, popReceipt);
        }),
      );
      return messages.length;
    },

    async terminate() {
      for (const hook of hooks.filter(({ name }) => name === 'appTerminate')) await hook.callback({ hookData: {} });
    },
  };
}
