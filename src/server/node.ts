import type { Callbacks } from "../core/job.ts";
import { Secrets } from "../core/secrets.ts";
import type { Store } from "../core/store.ts";
import type { Database } from "../store/database.ts";
import { callbacksAt } from "./callbacks.ts";
import { type Control, controlOf } from "./control/index.ts";
import { Vault } from "./control/vault.ts";
import { SignIns } from "./identity/sign-ins.ts";
import { type Log, maskedLog } from "./log.ts";
import { Metrics } from "./metrics.ts";
import { Feeds } from "./runs/feed.ts";
import { PubSub } from "./runs/pubsub.ts";
import { Directory, type Premises } from "./tenants/directory.ts";
import { watchingAcquire } from "./webhooks/collect.ts";

export interface ServerNodeOptions {
  store: Store;
  /** The store's own. */
  database: Database;
  premises: Premises;
  log: Log;
}

/** The services of one process in a cluster, whether it is an API node or a worker. */
export interface ServerNode {
  store: Store;
  control: Control;
  directory: Directory;
  vault: Vault;
  callbacks: Callbacks;
  signIns: SignIns;
  pubsub: PubSub;
  feeds: Feeds;
  metrics: Metrics;
  log: Log;
}

export function openNode({ store, database, premises, log: plainLog }: ServerNodeOptions): ServerNode {
  const secrets = new Secrets({});
  const log = maskedLog(plainLog, secrets);
  const control = controlOf(database);
  const pubsub = new PubSub();
  const append: Store["append"] = async (lease, seq, records) => {
    await store.append(lease, seq, records);
    pubsub.publish(lease);
  };
  const directory = new Directory(control, premises, secrets, log);
  const vault = new Vault(premises);
  return {
    store: { ...store, append, acquire: watchingAcquire(store, { control, directory }) },
    control,
    directory,
    vault,
    callbacks: callbacksAt(premises),
    signIns: new SignIns(control.tenants, premises.env, log),
    pubsub,
    feeds: new Feeds(),
    metrics: new Metrics(),
    log,
  };
}
