import { setMaxListeners } from "node:events";
import { sleep, systemClock } from "../core/clock.ts";
import { messageOf } from "../core/errors.ts";
import { DEFAULT_TENANT } from "../core/session/hold.ts";
import type { NewKey } from "./control/keys.ts";
import { Gateways } from "./gateways.ts";
import { createApp } from "./http/app.ts";
import { type Address, listen } from "./listen.ts";
import { openNode, type ServerNode, type ServerNodeOptions } from "./node.ts";
import { Readiness } from "./readiness.ts";
import { Retention } from "./retention.ts";
import { type Dispatcher, localDispatcher } from "./runs/dispatcher.ts";
import { RunQueue } from "./runs/queue.ts";
import { StrayJobs } from "./runs/stray-jobs.ts";
import { collectWebhooks } from "./webhooks/collect.ts";
import { WebhookSender } from "./webhooks/deliver.ts";

const CHORES_EVERY_MS = { urgent: 500, catchingUp: 3000, tidying: 3_600_000 };
const LAST_RESPONSES_MS = 2000;

export interface ServerOptions extends ServerNodeOptions, Address {
  /** By default, runs are driven in this process. */
  dispatcher?(node: ServerNode): Promise<Dispatcher>;
}

export interface Server {
  url: string;
  /** Made if the database had no key at all. */
  firstKey?: NewKey;
  /** Refuses new work, gives runs `graceMs` to end, and leaves the rest for the next start. The store stays open. */
  close(graceMs: number): Promise<void>;
}

export async function startServer(options: ServerOptions): Promise<Server> {
  const node = openNode(options);
  const { control, directory, log } = node;
  await control.tenants.ensure(DEFAULT_TENANT);
  await directory.checkDefault();
  const [stopping, stopped] = [new AbortController(), new AbortController()];
  // Each background task waits on it, and they are more than the ten at which Node suspects a leak.
  setMaxListeners(0, stopping.signal);

  // The port comes first: a second server that cannot have it must not take up the first one's runs, or print its key.
  let app: ReturnType<typeof createApp> | undefined;
  const starting = { error: { code: "unavailable", message: "The server is starting." } };
  const http = await listen(
    options,
    async (request) => app?.fetch(request) ?? Response.json(starting, { status: 503 }),
  );
  let dispatcher: Dispatcher | undefined;
  let firstKey: NewKey | undefined;
  try {
    const hasKeys = (await control.keys.list()).length > 0;
    dispatcher = await (options.dispatcher ?? localDispatcher)(node);
    if (!hasKeys) firstKey = await control.keys.create({ tenant: DEFAULT_TENANT, user: "admin", roles: ["admin"] });
  } catch (error) {
    await http.close();
    await dispatcher?.close(0);
    throw error;
  }
  const queue = new RunQueue(node, dispatcher);
  const gateways = new Gateways(node);
  const readiness = new Readiness(node, stopping.signal);
  const retention = new Retention(node, stopping.signal);
  const strays = new StrayJobs(node, stopping.signal);
  const webhooks = new WebhookSender(node, stopping.signal);
  app = createApp(node, { queue, gateways, readiness }, { stopping: stopping.signal, stopped: stopped.signal });

  const chores = [
    repeat(() => queue.remind(), CHORES_EVERY_MS.urgent),
    repeat(() => queue.catchUp(), CHORES_EVERY_MS.catchingUp),
    repeat(() => control.rates.forgetExpired(), CHORES_EVERY_MS.tidying),
    repeat(() => gateways.tidy(), CHORES_EVERY_MS.catchingUp),
    repeat(() => gateways.followCatalogues(), CHORES_EVERY_MS.urgent),
    repeat(() => collectWebhooks(node), CHORES_EVERY_MS.urgent),
    repeat(() => webhooks.start(), CHORES_EVERY_MS.urgent).then(() => webhooks.finish()),
    repeat(() => strays.sweep(), CHORES_EVERY_MS.catchingUp).then(() => strays.finish()),
    repeat(() => retention.step(), CHORES_EVERY_MS.catchingUp),
    readiness.keepChecking(),
    repeat(() => control.runQueue.forgetExpired().then(() => control.outbox.forgetExpired()), CHORES_EVERY_MS.tidying),
  ];
  async function repeat(chore: () => Promise<void>, everyMs: number): Promise<void> {
    const signal = stopping.signal;
    for (let lastFailure = ""; !signal.aborted; await sleep(systemClock, everyMs, signal)) {
      const failure = await chore().then(() => "", messageOf);
      if (failure && failure !== lastFailure)
        log("error", "A background task failed, and will be tried again.", { cause: failure });
      lastFailure = failure;
    }
  }

  return {
    url: http.url,
    firstKey,
    async close(graceMs) {
      stopping.abort();
      await Promise.all([dispatcher.close(graceMs), gateways.close(graceMs), ...chores]);
      // Followers get the last events of the runs that have just ended.
      await sleep(systemClock, 100);
      stopped.abort();
      await http.close(LAST_RESPONSES_MS);
      await directory.close();
    },
  };
}
