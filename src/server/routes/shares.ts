import * as v from "valibot";
import { may } from "../../core/access.ts";
import { changeShare } from "../../core/session/sharing.ts";
import type { Share } from "../../core/store.ts";
import { type Call, route, sessionOf } from "../http/route.ts";
import { described, userName } from "./fields.ts";

export const shareRoutes = [
  route({
    name: "share",
    method: "POST",
    path: "/sessions/{session}/shares",
    summary: "Let another user read a session, or also work in it",
    roles: ["member"],
    staffOnly: "share a session",
    body: v.strictObject({ user: userName, access: described(v.picklist(["read", "write"]), "Default read.") }),
    returns: "Shares",
    handle: (call) => setAccess(call, call.body.user, call.body.access ?? "read"),
  }),
  route({
    name: "unshare",
    method: "DELETE",
    path: "/sessions/{session}/shares",
    summary:
      "Take a user's access away. A run of theirs in the session is cancelled, and their waiting calls are skipped",
    roles: ["member"],
    query: v.strictObject({ user: userName }),
    returns: "Shares",
    handle: (call) => setAccess(call, call.query.user, null),
  }),
];

async function setAccess(call: Call<unknown, unknown>, user: string, access: Share["access"] | null) {
  const { store, control, queue, caller } = call;
  const info = await sessionOf(call, undefined, "own");
  const shares = await changeShare(store, info, { user, access, by: caller.user, via: caller.via, time: Date.now() });
  const { principal, earlier } = (await control.runQueue.find(info))?.spec ?? {};
  if (principal?.user === user && !may(principal, "write", await sessionOf(call)))
    await queue.post(info, { kind: "cancel", by: caller.user, via: caller.via });
  // An earlier run of theirs may have left a call waiting.
  else if (earlier && access !== "write") await queue.post(info);
  return { shares };
}
