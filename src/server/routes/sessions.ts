import * as v from "valibot";
import { hasRole, sharesOf } from "../../core/access.ts";
import { readState } from "../../core/journal/checkpoint.ts";
import { storedResult } from "../../core/journal/events.ts";
import type { Runtime } from "../../runtime/options.ts";
import { isDamage } from "../../store/driver.ts";
import { errorForCallers } from "../http/input.ts";
import { type Call, route, sessionOf } from "../http/route.ts";
import { checkContext } from "../identity/service-keys.ts";
import { Refusal } from "../refusal.ts";
import { givenTo } from "../runs/long-jobs.ts";
import { stopsOf } from "../stops.ts";
import { checkIdle, checkNotStopped, type Held, ownSession } from "./access.ts";
import { earlierChoices } from "./choices.ts";
import { CONTEXT, described, SECRETS, text } from "./fields.ts";
import { limitHitBy } from "./run-limit.ts";
import { listSessionsRoute } from "./session-list.ts";
import { viewOf } from "./session-view.ts";

const FORCE = described(v.boolean(), "Overwrite files that have changed since. They are saved first. Needs previewId.");
const PREVIEW_ID = described(
  text(100),
  "From the answer that was shown. If anything has changed since, nothing is done.",
);

export const sessionRoutes = [
  listSessionsRoute,
  route({
    name: "getSession",
    method: "GET",
    path: "/sessions/{session}",
    summary: "A session's status, and the result of its last run",
    returns: "SessionState",
    async handle(call) {
      const info = await sessionOf(call);
      const entry = await call.control.runQueue.find(info);
      const view = await viewOf(call, info, entry);
      const undelivered = await call.control.undelivered.latest(info);
      const state = {
        ...view,
        shares: sharesOf(info),
        mode: call.tenant.defaults.mode,
        error: entry?.error && errorForCallers(entry.error),
        undelivered: undelivered.map((message) => ({ ...message, error: errorForCallers(message.error) })),
      };
      if (view.status === "erased" || view.status === "damaged") return state;
      try {
        const { mode = state.mode } = await earlierChoices(call, { info, entry });
        const result =
          entry && entry.state !== "parked" && !entry.spec.neverStarted
            ? undefined
            : await readState(
                call.store,
                info,
                ({ conversation: { run } }) => run?.end && storedResult(info.session, run, run.end),
              );
        const last = (await call.store.lastRecord(info, ["run.started"])) as Held["last"];
        const needsContext = (!entry && result?.status !== "done" && last?.facts.setup?.hasContext) || undefined;
        return { ...state, mode, result, needsContext, limitHit: await limitHitBy(call, info, result) };
      } catch (error) {
        if (isDamage(error)) return { ...state, status: "damaged" };
        throw error;
      }
    },
  }),
  route({
    name: "rollback",
    method: "POST",
    path: "/sessions/{session}/rollback",
    summary: "Undo a session's changes, or preview that. A parked run is ended first",
    roles: ["member"],
    staffOnly: "roll a session back",
    body: v.strictObject({
      to: described(text(20), "Keep this call and those before it, as in c3."),
      undo: described(v.boolean(), "Take the last rollback back, instead."),
      dryRun: described(v.boolean(), "Only show what would change."),
      force: FORCE,
      previewId: PREVIEW_ID,
      secrets: SECRETS,
      context: CONTEXT,
    }),
    returns: "RollbackResult",
    async handle(call) {
      const { body, principal } = call;
      checkContext(call.caller, body.context);
      if (!body.dryRun) checkForceIsBound(body);
      return change(call, (runtime, id) => runtime.rollback(id, { ...body, principal }));
    },
  }),
  route({
    name: "review",
    method: "POST",
    path: "/sessions/{session}/review",
    summary: "Apply what a dry run staged, or part of it. The rest is dropped",
    roles: ["member", "approver"],
    body: v.strictObject({
      accept: described(
        v.pipe(v.array(text(4096)), v.maxLength(10_000)),
        "Paths. By default all; an empty list rejects all.",
      ),
      force: FORCE,
      previewId: PREVIEW_ID,
    }),
    returns: "ReviewResult",
    async handle(call) {
      const { tenant, body, principal } = call;
      checkForceIsBound(body);
      await (mayApprove(call) ? sessionOf(call) : ownSession(call));
      if (body.accept?.length !== 0) await checkNotStopped(call);
      // A dry run stages without asking what the mode would have asked about.
      if (!mayApprove(call) && !tenant.modes.includes("edit") && body.accept?.length !== 0)
        throw new Refusal("forbidden", "This tenant's changes need an approver, and so does accepting them.");
      return change(call, (runtime, id) => runtime.review(id, { ...body, principal }), "anyone's");
    },
  }),
  route({
    name: "resolve",
    method: "POST",
    path: "/sessions/{session}/calls/{call}/resolve",
    summary: "Record what became of a call whose outcome is unknown",
    roles: ["member"],
    staffOnly: "say what became of a call",
    body: v.strictObject({ applied: v.boolean(), note: v.optional(text(10_000)) }),
    returns: "Ok",
    async handle(call) {
      await change(call, (runtime, id) =>
        runtime.resolve(id, call.params.call ?? "", { ...call.body, principal: call.principal }),
      );
      return { ok: true } as const;
    },
  }),
];

function mayApprove({ principal }: Call<unknown>): boolean {
  return hasRole(principal, "approver", "admin");
}

/** Others share a server's workspaces, so nobody may overwrite edits without having been shown them. */
function checkForceIsBound({ force, previewId }: { force?: boolean; previewId?: string }): void {
  if (force && previewId === undefined)
    throw new Refusal("bad-request", "force needs previewId. Send the request without force: its answer has one.");
}

/** Does something to a session that no run is going in. */
async function change<Result>(
  call: Call<unknown>,
  work: (runtime: Runtime, session: string) => Promise<Result>,
  whose: "own" | "anyone's" = "own",
) {
  const { store, control, queue, tenant } = call;
  const { info } = whose === "own" ? await ownSession(call) : { info: await sessionOf(call) };
  const entry = await control.runQueue.find(info);
  checkIdle({ info, entry });
  const givenToRun = (run: number) => givenTo(call, entry, run);
  const oversight = {
    stopOn: stopsOf(control, tenant.name, { givesReason: !call.principal.via }),
    mayApprove: mayApprove(call),
  };
  const runtime = tenant.runtime(tenant.workspaces.rootOf(info), undefined, { store }, { oversight, givenToRun });
  try {
    return await work(runtime, info.session);
  } finally {
    await runtime.close();
    // It may have ended the parked run.
    if (entry && (await store.findSession(info))?.seq !== info.seq) await queue.post(info);
  }
}
