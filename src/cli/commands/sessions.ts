import { outcomeText } from "../../core/ending.ts";
import { oneLine } from "../../core/text.ts";
import { type SessionSearch, searchSessions } from "../../trace/search.ts";
import { detail, type SessionDetail, type SessionSummary, summarise } from "../../trace/sessions.ts";
import { type PeriodFlags, periodIn } from "../../usage/periods.ts";
import { openWorkspace } from "../../workspace/index.ts";
import { type Host, screensOf } from "../host.ts";
import { type PlaceFlags, sessionNamed, tenantOf, withStore } from "../place.ts";
import { originText } from "../trace/words.ts";

interface SessionsFlags extends PlaceFlags, PeriodFlags {
  search?: string;
  user?: string;
  status?: SessionSummary["status"];
  limit: number;
}

export function sessions(host: Host, session: string | undefined, flags: SessionsFlags): Promise<number> {
  const { out, err } = screensOf(host);
  return withStore(host, flags, async (store) => {
    if (session !== undefined) {
      const found = await detail(store, await sessionNamed(store, session, flags));
      if (flags.json) out.json(found);
      else {
        out.table(summaryRows([found]));
        out.line();
        out.table(callRows(found));
      }
      for (const { message } of found.problems) err.line(`legato: session ${session} is damaged: ${message}.`);
      return found.problems.length > 0 ? 1 : 0;
    }

    const workspace = flags.dir === undefined ? undefined : openWorkspace(flags.dir).id;
    const { search: text, user: owner, status, limit } = flags;
    const wanted = { text, owner, status, ...periodIn(flags) };
    const summaries: SessionSummary[] = [];
    let after: SessionSearch["after"];
    do {
      const search = { ...wanted, tenant: tenantOf(flags), workspace, after, limit: limit - summaries.length };
      const page = await searchSessions(store, search, { view: (info) => summarise(store, info) });
      for (const summary of page.sessions) summaries.push(summary);
      after = page.next;
    } while (after && summaries.length < limit);
    if (flags.json) out.json(summaries);
    else if (summaries.length > 0) out.table(summaryRows(summaries));
    else if (Object.values(wanted).some((value) => value !== undefined)) out.line("No session matches.");
    else if (flags.tenant) out.line(`${flags.tenant} has no sessions. \`legato tenants\` lists the tenants.`);
    else out.line("There are no sessions yet. `legato demo` makes one.");
    return 0;
  });
}

function summaryRows(summaries: SessionSummary[]): string[][] {
  const rows = summaries.map(({ session, status, updatedAt, workspace, prompt, origin, agent, observed }) => [
    ...[session, status, updatedAt.slice(0, 16).replace("T", " ")],
    ...[
      oneLine(workspace ?? "-", 200),
      origin ? `(calls ${originText({ origin, agent })}${observed ? ", observed only" : ""})` : oneLine(prompt, 50),
    ],
  ]);
  return [["SESSION", "STATUS", "USED (UTC)", "WORKSPACE", "PROMPT"], ...rows];
}

function callRows({ calls }: SessionDetail): string[][] {
  const hasOutside = calls.some(({ origin }) => origin && origin !== "model");
  const rows = calls.map(({ call, tool, undone, target, origin = "", parent = "-", ...ending }) => [
    ...[call, oneLine(tool, 64), undone ? "undone" : outcomeText(ending)],
    ...(hasOutside ? [origin, parent] : []),
    target,
  ]);
  return [["CALL", "TOOL", "OUTCOME", ...(hasOutside ? ["ORIGIN", "PARENT"] : []), "TARGET"], ...rows];
}
