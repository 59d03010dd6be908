import { wireSessions } from "../../runtime/sessions.ts";
import { type Host, screensOf } from "../host.ts";
import { localUser, type StoreFlags, withStore } from "../place.ts";

type ForkFlags = StoreFlags & { at?: string; beforeRun?: number; as?: string };

export async function fork(host: Host, from: string, flags: ForkFlags): Promise<number> {
  const { at, beforeRun, as } = flags;
  const { session } = await withStore(host, flags, (store) =>
    wireSessions({ store }).fork(from, { at, beforeRun, as, principal: localUser() }),
  );
  const { out, err } = screensOf(host);
  if (flags.json) out.json({ session, from });
  else {
    out.line(session);
    err.line(`No file has changed. Go on with \`legato --session ${session}\`.`, "dim");
  }
  return 0;
}
