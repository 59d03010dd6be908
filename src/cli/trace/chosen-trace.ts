import { LegatoError } from "../../core/errors.ts";
import type { SessionInfo, Store } from "../../core/store.ts";
import { type OpenTrace, onlyRun, openTrace } from "../../trace/index.ts";
import type { Trace } from "../../trace/model.ts";
import { openWorkspace } from "../../workspace/index.ts";
import { type Host, screensOf } from "../host.ts";
import { type PlaceFlags, sessionNamed, tenantOf } from "../place.ts";
import { maskingFor } from "./masking.ts";
import { damageText } from "./words.ts";

/** The session that the flags name, or else the workspace's latest. */
export async function chosenTrace(
  host: Host,
  store: Store,
  flags: PlaceFlags & { run?: number },
  only?: (calls: string[]) => string[],
): Promise<OpenTrace> {
  const { session, dir = host.cwd(), run } = flags;
  const info =
    session === undefined ? await latestIn(store, tenantOf(flags), dir) : await sessionNamed(store, session, flags);
  const masking = await maskingFor(host, store, info.workspace?.root, info);
  const open = await openTrace(store, info, { masking, only: run === undefined ? only : undefined });
  return run === undefined ? open : { ...open, trace: onlyRun(open.trace, run) };
}

async function latestIn(store: Store, tenant: string, folder: string): Promise<SessionInfo> {
  const { id, root } = openWorkspace(folder);
  const [info] = await store.listSessions({ tenant, workspace: id, children: false, limit: 1 });
  if (info) return info;
  throw new LegatoError("usage", `No session has run in ${root}. Name one: \`legato sessions\` lists them.`);
}

/** Gives the exit code. */
export function reportDamage(host: Host, { problems }: Trace): number {
  if (problems.length === 0) return 0;
  screensOf(host).err.line(`legato: ${damageText(problems)}`);
  return 1;
}
