import * as v from "valibot";
import { readsEverySession } from "../../core/access.ts";
import type { SessionInfo } from "../../core/store.ts";
import { searchSessions } from "../../trace/search.ts";
import { SESSION_STATUSES } from "../../trace/statuses.ts";
import { periodIn } from "../../usage/periods.ts";
import { route } from "../http/route.ts";
import { described, digits, PERIOD, text, workspaceName } from "./fields.ts";
import { viewOf } from "./session-view.ts";

const PAGE = { usual: 50, most: 200 };

export const listSessionsRoute = route({
  name: "listSessions",
  method: "GET",
  path: "/sessions",
  summary:
    "List or search the sessions that the caller may read, the most recently written first. A search can give a short page: go on until next is null",
  query: v.strictObject({
    workspace: v.optional(workspaceName),
    text: described(text(200), "Words that must all be in its prompts, steers, answers, title, id or owner."),
    user: described(text(256), "Who started it."),
    status: v.optional(
      v.picklist([...SESSION_STATUSES, "running"], `It must be running, ${SESSION_STATUSES.join(", ")}`),
    ),
    ...PERIOD,
    limit: described(v.pipe(digits, v.maxValue(PAGE.most)), `Default ${PAGE.usual}, and at most ${PAGE.most}.`),
    after: described(
      v.pipe(text(200), v.regex(/^\d{1,15}\.\d{1,15}\.[\w.:@-]+$/, "It must be a page's next")),
      "The next of the page before.",
    ),
  }),
  returns: "Sessions",
  async handle(call) {
    const { store, control, tenant, query, principal } = call;
    const { text, status, limit = PAGE.usual } = query;
    const [, updatedAt, createdAt, session] = /^(\d+)\.(\d+)\.(.+)$/.exec(query.after ?? "") ?? [];
    const filter = {
      tenant: tenant.name,
      workspace: query.workspace && (await tenant.workspaces.idOf(query.workspace, principal)),
      user: readsEverySession(principal) ? undefined : principal.user,
      owner: query.user,
      after: session ? { session, updatedAt: Number(updatedAt), createdAt: Number(createdAt) } : undefined,
      ...periodIn(query, ""),
    };
    const queued = new Set((await control.runQueue.states(tenant.name)).map((entry) => entry.session));
    const entryOf = async (info: SessionInfo) => (queued.has(info.session) ? control.runQueue.find(info) : undefined);
    const { sessions, next } = await searchSessions(
      store,
      { ...filter, text, status, limit },
      {
        queued,
        queuedPrompt: async (info) => (await entryOf(info))?.spec.input?.prompt,
        // A rollback's calls may be thousands, so only the session's own route lists them.
        view: async (info) => ({ ...(await viewOf(call, info, await entryOf(info))), rollback: undefined }),
      },
    );
    return {
      sessions,
      next: next ? `${next.updatedAt}.${next.createdAt}.${next.session}` : null,
      searchedTo: sessions.length < limit ? next?.updatedAt : undefined,
    };
  },
});
