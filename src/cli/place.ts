import { userInfo } from "node:os";
import { LegatoError } from "../core/errors.ts";
import { DEFAULT_TENANT, findSession } from "../core/session/hold.ts";
import type { SessionInfo, Store } from "../core/store.ts";
import type { Principal } from "../core/tool.ts";
import { defaultStore } from "../runtime/sessions.ts";
import { postgresStore } from "../store/index.ts";
import { withTelemetry } from "../telemetry/index.ts";
import { openWorkspace } from "../workspace/index.ts";
import { type Host, screensOf } from "./host.ts";

export interface StoreFlags {
  databaseUrl?: string;
  tenant?: string;
  json?: boolean;
}

export interface PlaceFlags extends StoreFlags {
  dir?: string;
  session?: string;
  continue?: boolean;
}

export async function withStore<Result>(
  host: Pick<Host, "env" | "stdout" | "stderr">,
  flags: StoreFlags,
  work: (store: Store) => Promise<Result>,
) {
  const opened = flags.databaseUrl ? postgresStore(flags.databaseUrl) : defaultStore(host.env);
  const store = withTelemetry(opened, host.env, { warn: (message) => screensOf(host).err.line(`legato: ${message}`) });
  try {
    return await work(store);
  } finally {
    await store.close().catch(() => {});
  }
}

/** The folder that a command works in, and the session that it continues, if any. */
export async function placeOf(
  host: Host,
  store: Store,
  flags: PlaceFlags,
): Promise<{ workspace?: string; info?: SessionInfo }> {
  if (flags.session !== undefined) {
    const info = await sessionNamed(store, flags.session);
    return { workspace: flags.dir ?? info.workspace?.root, info };
  }
  const workspace = flags.dir ?? host.cwd();
  if (!flags.continue) return { workspace };
  const { id, root } = openWorkspace(workspace);
  const [info] = await store.listSessions({
    tenant: DEFAULT_TENANT,
    workspace: id,
    erased: false,
    children: false,
    limit: 1,
  });
  if (!info) throw new LegatoError("usage", `There is no session to continue in ${root}. Leave -c out to start one.`);
  return { workspace, info };
}

export function tenantOf({ tenant = DEFAULT_TENANT }: StoreFlags): string {
  return tenant;
}

export function sessionNamed(store: Store, session: string, flags: StoreFlags = {}): Promise<SessionInfo> {
  return findSession(store, { tenant: tenantOf(flags), session });
}

export function localUser(): Principal {
  try {
    return { user: userInfo().username };
  } catch {
    // Containers often run under a user id that has no name.
    return {};
  }
}
