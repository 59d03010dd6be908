import type { Database } from "../../store/database.ts";
import { CatalogueTable } from "./catalogue.ts";
import { ConnectionTable } from "./connections.ts";
import { KeyTable } from "./keys.ts";
import { Outbox } from "./outbox.ts";
import { ProblemTable } from "./problems.ts";
import { RateTable } from "./rates.ts";
import { RunQueueTable } from "./run-queue.ts";
import { TenantTable } from "./tenants.ts";
import { UndeliveredTable } from "./undelivered.ts";
import { WatchTable } from "./watches.ts";
import { WorkspaceTable } from "./workspaces.ts";

/** All that the server keeps besides journals. It is in the same database, so nodes hold no state of their own. */
export interface Control {
  tenants: TenantTable;
  keys: KeyTable;
  catalogue: CatalogueTable;
  connections: ConnectionTable;
  runQueue: RunQueueTable;
  outbox: Outbox;
  watches: WatchTable;
  problems: ProblemTable;
  rates: RateTable;
  undelivered: UndeliveredTable;
  workspaces: WorkspaceTable;
}

export function controlOf(database: Database): Control {
  return {
    tenants: new TenantTable(database),
    keys: new KeyTable(database),
    catalogue: new CatalogueTable(database),
    connections: new ConnectionTable(database),
    runQueue: new RunQueueTable(database),
    outbox: new Outbox(database),
    watches: new WatchTable(database),
    problems: new ProblemTable(database),
    rates: new RateTable(database),
    undelivered: new UndeliveredTable(database),
    workspaces: new WorkspaceTable(database),
  };
}
