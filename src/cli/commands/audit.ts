import type { AuditFilter } from "../../audit/entries.ts";
import { type ExportLine, exportAudit } from "../../audit/export.ts";
import { type ExportFormat, renderExport } from "../../audit/formats.ts";
import { readHeads } from "../../audit/heads.ts";
import type { AuditProblem, Verification } from "../../audit/report.ts";
import { verifyStore } from "../../audit/verify.ts";
import { verifyExport } from "../../audit/verify-export.ts";
import { LegatoError, messageOf } from "../../core/errors.ts";
import { oneLine, plural } from "../../core/text.ts";
import { codeOf } from "../../system/errors.ts";
import { type PeriodFlags, periodIn } from "../../usage/periods.ts";
import { type Host, type Screen, screensOf } from "../host.ts";
import { type StoreFlags, tenantOf, withStore } from "../place.ts";
import { linesOf } from "./audit-files.ts";

const WRITE_CHARS = 65_536;

type VerifyFlags = StoreFlags & { against?: string; file?: string };

export async function verify(host: Host, session: string | undefined, flags: VerifyFlags): Promise<number> {
  const against =
    flags.against === undefined ? undefined : await readHeads(linesOf(host, flags.against), flags.against);
  const report =
    flags.file === undefined
      ? await withStore(host, flags, (store) => verifyStore(store, tenantOf(flags), { session, against }))
      : await verifyExport(linesOf(host, flags.file), flags.file, { session, against });
  const { out } = screensOf(host);
  if (flags.json) out.json(report);
  else showVerification(out, report, against !== undefined);
  return report.ok ? 0 : 1;
}

function showVerification(out: Screen, report: Verification, hasHeads: boolean): void {
  const { ok, sessions, records, anchored, erased, problems } = report;
  for (const { session, time, by, reason, damage } of erased) {
    const before = damage ? ` (it was damaged before: ${damage})` : "";
    out.line(oneLine(`Session ${session} was erased by ${by} on ${time.slice(0, 10)}: ${reason}${before}`, 1000));
  }
  for (const { session, time } of report.expired ?? [])
    out.line(`Session ${session} was deleted by retention on ${time.slice(0, 10)}.`);
  showProblems(out, problems);
  const checked = `${plural(records, "record")} in ${plural(sessions, "session")}${report.hasAdminLog ? " and the admin log" : ""}`;
  if (!ok) out.line(`Not verified: ${plural(problems.length, "problem")}.`);
  else if (sessions === 0 && !report.hasAdminLog) out.line("There are no sessions to verify.");
  else {
    out.line(`Verified ${checked}${hasHeads ? `, ${anchored} of them against a kept head` : ""}.`, "green");
    if (!hasHeads) out.line("To detect a rebuilt chain or a deleted session too, add --against <kept heads>.", "dim");
  }
}

/** The first of each session. */
function showProblems(screen: Screen, problems: AuditProblem[]): void {
  const bySession = new Map<string | null, { message: string; more: number }>();
  for (const { session, message } of problems) {
    const first = bySession.get(session);
    if (first) first.more++;
    else bySession.set(session, { message, more: 0 });
  }
  for (const [session, { message, more }] of bySession) {
    const subject = session === null ? "Export" : `Session ${session}`;
    screen.line(oneLine(`${subject}: ${message}${more > 0 ? ` (and ${more} more)` : ""}.`, 1000), "red");
  }
}

type ExportFlags = StoreFlags &
  Pick<AuditFilter, "session" | "user"> &
  PeriodFlags & { format: ExportFormat; heads?: boolean };

export async function exportRecords(host: Host, flags: ExportFlags): Promise<number> {
  const { session, user, format, heads: headsOnly } = flags;
  if (flags.json && format === "csv") throw new LegatoError("usage", "--json and --format csv conflict. Give one.");
  const filter = { session, user, ...periodIn(flags) };
  const problems: AuditProblem[] = [];
  let isEmpty = false;
  async function* watched(lines: AsyncIterable<ExportLine>) {
    for await (const line of lines) {
      if (line.kind === "problem") problems.push(line);
      if (line.kind === "end") isEmpty = line.sessions === 0;
      yield line;
    }
  }
  const failure = await withStore(host, flags, (store) =>
    print(host, renderExport(watched(exportAudit(store, tenantOf(flags), filter)), { format, headsOnly })),
  );
  const { err } = screensOf(host);
  showProblems(err, problems);
  // A reader such as `head` has had all it wants.
  const isCutShort = failure && codeOf(failure) !== "EPIPE";
  if (isCutShort) err.line(`legato: The export is incomplete (${messageOf(failure)}). Write it elsewhere.`);
  else if (problems.length > 0) err.line("legato: Damaged sessions were exported as far as they go, without a head.");
  else if (isEmpty) err.line("No record matches.");
  return isCutShort || problems.length > 0 ? 1 : 0;
}

/** Goes no faster than the reader. Gives the error that stopped it, if any. */
async function print({ stdout }: Host, lines: AsyncIterable<string>): Promise<Error | null | undefined> {
  const write = (text: string) => new Promise<Error | null | undefined>((done) => stdout.write(text, done));
  let batch = "";
  for await (const line of lines) {
    batch += line;
    if (batch.length < WRITE_CHARS) continue;
    const failure = await write(batch);
    if (failure) return failure;
    batch = "";
  }
  return write(batch);
}
