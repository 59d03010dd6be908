import { readFileSync, statSync, writeFileSync } from "node:fs";
import { resolve } from "node:path";
import { LegatoError, messageOf } from "../../core/errors.ts";
import { callNamed, type OpenTrace } from "../../trace/index.ts";
import { type Host, screensOf } from "../host.ts";
import { type PlaceFlags, withStore } from "../place.ts";
import { printCall } from "../trace/call.ts";
import { chosenTrace, reportDamage } from "../trace/chosen-trace.ts";
import { ends } from "../trace/layout.ts";
import { PAGE_START, pageOf } from "../trace/page.ts";
import { ReportWriter } from "../trace/report-writer.ts";
import { printTimeline } from "../trace/terminal.ts";

const MOST_CALLS = { terminal: 200, page: 1000 };

interface ShowFlags extends PlaceFlags {
  run?: number;
  call?: string;
  html?: string | true;
  limit?: number;
  diff?: boolean;
}

export function show(host: Host, flags: ShowFlags): Promise<number> {
  const { out } = screensOf(host);
  return withStore(host, flags, async (store) => {
    const { call, html, json, limit = html === undefined ? MOST_CALLS.terminal : MOST_CALLS.page } = flags;
    const drawn = (calls: string[]) => (call === undefined ? ends(calls, limit) : [call]);
    const needsAll = json && call === undefined && html === undefined;
    const open = await chosenTrace(host, store, flags, needsAll ? undefined : drawn);
    const { trace } = open;
    if (flags.call !== undefined) {
      const placed = callNamed(trace, flags.call);
      const detail = await open.detailOf(placed.call);
      const place = { session: trace.session, run: placed.run?.run, round: placed.round?.round };
      if (flags.json) out.json({ ...place, ...placed.call, ...detail });
      else printCall(new ReportWriter(out), trace.session, placed, detail);
    } else if (flags.html !== undefined) await writePage(host, open, limit, flags);
    else if (flags.json) out.json(trace);
    else await printTimeline(new ReportWriter(out), open, { limit, diff: flags.diff });
    return reportDamage(host, trace);
  });
}

async function writePage(host: Host, open: OpenTrace, limit: number, { html, json }: ShowFlags) {
  const { out } = screensOf(host);
  const { session } = open.trace;
  const page = await pageOf(open, limit);
  if (html === "-") return out.write(page);
  const file = resolve(host.cwd(), typeof html === "string" ? html : `legato-${session.replace(/[^\w.-]/g, "_")}.html`);
  try {
    const existing = statSync(file, { throwIfNoEntry: false });
    if (existing?.isFile() && existing.size > 0 && !readFileSync(file, "latin1").startsWith(PAGE_START))
      throw new Error("it exists, and is not a page that Legato wrote");
    writeFileSync(file, page);
  } catch (error) {
    throw new LegatoError("usage", `${file} cannot be written (${messageOf(error)}). Name another file after --html.`);
  }
  if (json) out.json({ session, file });
  else out.line(`Wrote ${file}`);
}
