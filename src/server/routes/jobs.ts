import * as v from "valibot";
import { messageOf } from "../../core/errors.ts";
import { readState } from "../../core/journal/checkpoint.ts";
import type { SessionInfo } from "../../core/store.ts";
import { rootOf } from "../../core/task-ids.ts";
import { callbackResponse, tokenOf } from "../../runtime/callbacks.ts";
import { isDamageOrErasure } from "../../trace/reading.ts";
import { route, sessionOf } from "../http/route.ts";
import type { ServerNode } from "../node.ts";
import { Refusal } from "../refusal.ts";
import { givenTo, withJobs } from "../runs/long-jobs.ts";
import type { RunQueue } from "../runs/queue.ts";
import { described, text } from "./fields.ts";

const RETRY_AFTER_SECONDS = 60;

export const jobRoutes = [
  route({
    name: "listJobs",
    method: "GET",
    path: "/jobs",
    summary: "List the jobs that are running, in the sessions that the caller may read",
    query: v.strictObject({ session: described(text(200), "Only this session's.") }),
    returns: "Jobs",
    async handle(call) {
      const { tenant, store, principal, query } = call;
      if (query.session !== undefined) await sessionOf(call, query.session);
      const runtime = tenant.runtime(undefined, undefined, { store }, { checksAccess: true });
      return { jobs: await runtime.jobs.list({ ...query, principal }).finally(() => runtime.close()) };
    },
  }),
  route({
    name: "cancelJob",
    method: "POST",
    path: "/sessions/{session}/calls/{call}/cancel",
    summary: "Cancel a call's job. Its status is then unknown, unless its tool confirms that it stopped or has ended",
    roles: ["member"],
    returns: "Job",
    async handle(call) {
      const [info, id] = [await sessionOf(call, undefined, "write"), call.params.call ?? ""];
      // Its tool is asked as the user who started it, whoever cancels it.
      const given = { principal: { tenant: info.tenant }, ...(await givenToCall(call, info, id)) };
      const job = await withJobs(call, info, (jobs) => jobs.cancel(info.session, id, given, call.caller.user));
      await call.queue.nudge(info);
      return job;
    },
  }),
];

/** Needs no key: the token in its path is signed, and is good for one call. A forged one costs no query. */
export async function receiveCallback(node: ServerNode, queue: RunQueue, request: Request): Promise<Response> {
  const claim = node.callbacks.claimOf(tokenOf(request));
  const info = claim && (await node.store.findSession(claim));
  if (!claim || !info) return callbackResponse("invalid");
  const given = await givenToCall(node, info, claim.call).catch((error) => {
    if (!isDamageOrErasure(error)) throw error;
  });
  if (!given) return callbackResponse("invalid");
  const verdict = await withJobs(node, info, (jobs) => jobs.take(claim, request, given)).catch((error) => {
    // The sender has no key, so it is not told what is wrong with the tenant. It is asked to try again.
    node.log("error", "A callback could not be taken.", { tenant: info.tenant, cause: messageOf(error) });
    throw new Refusal("unavailable", "The callback cannot be taken now. Send it again.", RETRY_AFTER_SECONDS);
  });
  if (verdict === "accepted") await queue.nudge(info);
  return callbackResponse(verdict);
}

async function givenToCall(node: ServerNode, info: SessionInfo, call: string) {
  // A sub-agent's calls are made with what the run at the top of its tree was given.
  const top = { tenant: info.tenant, session: rootOf(info.session) };
  const [, id = call] = info.session.split("~");
  const run = await readState(node.store, top, ({ conversation }) => conversation.calls.get(id)?.run);
  return givenTo(node, await node.control.runQueue.find(top), run);
}
