import * as v from "valibot";
import { blameOf } from "../../blame/index.ts";
import { may, readsEverySession } from "../../core/access.ts";
import { ToolError } from "../../core/errors.ts";
import { pagesAfter } from "../../core/journal/checkpoint.ts";
import type { JournalRecord } from "../../core/journal/records.ts";
import { Secrets } from "../../core/secrets.ts";
import type { SessionInfo } from "../../core/store.ts";
import { rootOf } from "../../core/task-ids.ts";
import type { Blobs } from "../../core/workspace.ts";
import { stateFolder } from "../../system/state-folder.ts";
import { findCall, type Masking, openTrace, traceOf } from "../../trace/index.ts";
import { periodIn } from "../../usage/periods.ts";
import { groupingsIn, usageOf } from "../../usage/report.ts";
import { ignoredByGit } from "../../workspace/git-ignored.ts";
import { LearnedSecrets } from "../../workspace/sandbox/learned-secrets.ts";
import { type Call, route, sessionOf } from "../http/route.ts";
import { Refusal } from "../refusal.ts";
import { described, digits, PERIOD, text, workspaceName } from "./fields.ts";

export const reportRoutes = [
  route({
    name: "getTrace",
    method: "GET",
    path: "/sessions/{session}/trace",
    summary: "A session's runs, rounds, calls and outside calls, with their times, verdicts and cost",
    returns: "Trace",
    isReport: true,
    async handle(call) {
      const info = await sessionOf(call);
      return { ...(await traceOf(call.store, info)), workspace: call.tenant.workspaces.nameOf(info) ?? null };
    },
  }),
  route({
    name: "getCall",
    method: "GET",
    path: "/sessions/{session}/calls/{call}",
    summary: "One call in full, with its arguments, output and diff",
    returns: "Call",
    isReport: true,
    async handle(call) {
      const info = await sessionOf(call);
      const id = call.params.call ?? "";
      const masking = maskingOf(call, info.workspace);
      const { trace, detailOf } = await openTrace(call.store, info, { masking, only: () => [id] });
      const found = findCall(trace, id);
      if (!found) throw new Refusal("not-found", "There is no such call.");
      return { ...found.call, ...(await detailOf(found.call)) };
    },
  }),
  route({
    name: "getArtifact",
    method: "GET",
    path: "/sessions/{session}/calls/{call}/artifact",
    summary: "A call's whole output, of which the model may have been shown only part",
    returns: "text/plain",
    isReport: true,
    async handle(call) {
      const output = await outputOf(call, await sessionOf(call));
      if (output === undefined) throw new Refusal("not-found", "There is no such call, or it has no output yet.");
      return new Response(output, {
        headers: { "content-type": "text/plain; charset=utf-8", "cache-control": "no-store" },
      });
    },
  }),
  route({
    name: "blame",
    method: "GET",
    path: "/workspaces/{workspace}/blame",
    summary: "The call that last changed a file, or one line of it",
    roles: ["member", "auditor"],
    query: v.strictObject({ path: v.pipe(text(4096), v.nonEmpty("It must not be empty")), line: v.optional(digits) }),
    returns: "Blame",
    isReport: true,
    async handle(call) {
      const { store, tenant, query, params, principal } = call;
      const name = params.workspace ?? "";
      const { workspace } = tenant.viewOf(await tenant.workspaces.find(name, principal));
      if (!workspace) throw new Refusal("not-found", "There is no such workspace.");
      try {
        const path = workspace.resolve(query.path, "read");
        const blobs: Blobs = new Map();
        const entry = workspace.entry(path, blobs);
        const current = { entry, bytes: entry?.kind === "file" ? blobs.get(entry.hash) : undefined };
        const { author, ...blame } = await blameOf(store, {
          ...maskingOf(call, workspace),
          tenant: tenant.name,
          workspace: workspace.id,
          path,
          line: query.line,
          current,
        });
        const made = author && (await store.findSession({ tenant: tenant.name, session: rootOf(author.session) }));
        if (!author || (made && may(principal, "read", made))) return { ...blame, author };
        return { ...blame, authorHidden: true as const };
      } catch (error) {
        throw error instanceof ToolError
          ? new Refusal("bad-request", error.message.replaceAll(workspace.root, name))
          : error;
      }
    },
  }),
  route({
    name: "getUsage",
    method: "GET",
    path: "/usage",
    summary: "Tokens and cost, in the sessions that the caller may read",
    query: v.strictObject({
      by: described(text(100), "session, day, model, tool or user, or several with commas. Default day."),
      ...PERIOD,
      session: v.optional(text(200)),
      user: v.optional(text(128)),
      workspace: v.optional(workspaceName),
    }),
    returns: "Usage",
    isReport: true,
    async handle(call) {
      const { store, tenant, principal } = call;
      const { by = "day", since, until, session, user, workspace } = call.query;
      if (session !== undefined) await sessionOf(call, session);
      const filter = {
        session,
        user,
        reader: readsEverySession(principal) ? undefined : principal.user,
        workspace: workspace && (await tenant.workspaces.idOf(workspace, principal)),
        ...periodIn({ since, until }, ""),
      };
      return usageOf(store, { tenant: tenant.name, by: groupingsIn(by), ...filter });
    },
  }),
];

/** Files that policy hides from the caller's own runs are not shown to them here either. */
function maskingOf({ tenant, principal }: Call<unknown, unknown>, workspace: SessionInfo["workspace"]): Masking {
  const { policy } = tenant.viewOf(undefined);
  const own = new Secrets({}, {}, tenant.secrets);
  const secrets = workspace ? new LearnedSecrets(stateFolder(tenant.env), workspace.id, own).secrets : own;
  return {
    isHidden: (path: string) => policy.hides(path, principal),
    secrets,
    ignored: workspace ? (paths) => ignoredByGit({ env: {}, workspace }, paths) : undefined,
  };
}

async function outputOf({ store, params }: Call, info: SessionInfo): Promise<string | Uint8Array | undefined> {
  for await (const page of pagesAfter(store, info, { seq: 0 })) {
    for (const { type, facts, content } of page as JournalRecord<"call.settled">[]) {
      if (type !== "call.settled" || facts.call !== params.call) continue;
      return facts.artifact ? store.readBlob(info.tenant, facts.artifact) : content.observation;
    }
  }
  return undefined;
}
