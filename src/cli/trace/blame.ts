import type { Author, Blame } from "../../blame/index.ts";
import { outcomeText, shownOutcome } from "../../core/ending.ts";
import { grouped, listOf, oneLine } from "../../core/text.ts";
import type { Cause, TraceCall, TraceRun } from "../../trace/model.ts";
import { type ReportWriter, STYLES } from "./report-writer.ts";
import { joined, NO_TEXT, originText, targetsText, timeText, toneOf, UNFINISHED, verdictsText } from "./words.ts";

const READINGS_SHOWN = 10;

const OBSTACLES = {
  gone: "a version of the file was erased or lost",
  "too-different": "two versions differ too much to compare",
  "too-many-versions": "the file has too many versions",
};

export function printBlame(writer: ReportWriter, blame: Blame): void {
  const { path, line, text, author, origin, changedOutside } = blame;
  writer.wrap("", line === undefined ? path : `${path}:${line}`, "bold");
  if (text) writer.wrap("│ ", text);
  writer.wrap("", findingOf(blame), origin === "legato" ? "green" : "yellow");
  if (changedOutside && origin === "legato")
    writer.wrap("", "The file has since been changed outside Legato.", "yellow");
  if (author) printAuthor(writer, author);
}

function findingOf({ line, author, origin, obstacle = "gone" }: Blame): string {
  const subject = line === undefined ? "It" : "This line";
  if (origin === "untraceable")
    return `This line cannot be followed, since ${OBSTACLES[obstacle]}.${author ? ` The latest change that may have written it is ${nameOf(author)}:` : ""}`;
  if (!author) return `${subject} comes from outside Legato: no recorded change wrote it.`;
  if (origin === "outside") return `${subject} was changed outside Legato, after ${nameOf(author)}:`;
  const { change, movedFrom } = author;
  if (line !== undefined) return `Written by ${nameOf(author)}.`;
  if (movedFrom !== undefined) return `Moved here from ${movedFrom} by ${nameOf(author)}.`;
  return `${!change.after ? "Removed" : change.before ? "Changed" : "Created"} by ${nameOf(author)}.`;
}

function nameOf(author: Author): string {
  if ("call" in author) return `${author.call.call} ${author.call.tool}`;
  if (author.kind === "accepted") return `a dry run that ${author.by} accepted`;
  return author.reverts ? "a rollback being taken back" : "a rollback";
}

function printAuthor(writer: ReportWriter, author: Author): void {
  const { session } = author;
  writer.out.line();
  writer.field("When", timeText(author.at));
  if (!("call" in author)) {
    writer.field("Session", session);
    writer.field("By", author.by);
    if (author.kind === "rollback") writer.field(author.reverts ? "Restored" : "Undid", listOf(author.calls));
    return;
  }
  const { call } = author;
  if (author.kind === "call") {
    writer.field("Session", joined(session, `run ${author.run}`, `round ${author.round}`));
    writer.field("User", author.user);
    writer.field("Prompt", oneLine(author.prompt ?? NO_TEXT, 300));
    for (const { by, text } of author.steered) writer.field("Steered", oneLine(`${by}: ${text ?? NO_TEXT}`, 300));
    writer.field("Model", author.model ?? NO_TEXT);
  } else {
    writer.field("Session", session);
    writer.field("Origin", originText(call));
  }
  writer.field("Tool", joined(call.tool, call.version && `version ${call.version}`, call.target));
  writer.field("Outcome", shownOutcome(call) !== "ok" && outcomeText(call));
  writer.field("Verdict", verdictsText(call));
  writer.field("Targets", targetsText(call));
  if (author.kind === "call") printReadings(writer, author);
  writer.out.line(`\nlegato show ${session} --call ${call.call}`, "dim");
}

function printReadings(writer: ReportWriter, author: Author & { kind: "call" }): void {
  const { read, readings } = author;
  writer.field("Dry run", author.acceptedBy !== undefined && `accepted by ${author.acceptedBy}`);

  const latest = read.slice(-READINGS_SHOWN).map(({ call = "attached", tool, target, summarised }) => {
    return oneLine([call, tool, target, summarised && "(since summarised)"].filter(Boolean).join(" "), 200);
  });
  const earlier = readings > latest.length ? [`${grouped(readings - latest.length)} earlier results, then`] : [];
  const blind = author.change.before?.kind === "file" && !author.hadReadFile ? ["(it had not read this file)"] : [];
  writer.field("Had read", [...earlier, ...latest, ...(readings > 0 ? blind : ["nothing but its prompts"])].join("\n"));
}

export function printOrigins(writer: ReportWriter, session: string, call: TraceCall): void {
  writer.wrap("", `${call.call} ${call.tool}`, "bold");
  const none = call.verdicts.length > 0 ? "It has no targets." : "It was never judged, so nothing was traced.";
  writer.field("Targets", targetsText(call) || none);
  writer.field("Verdict", verdictsText(call));
  writer.out.line(`\nlegato show ${session} --call ${call.call}`, "dim");
}

export function printCauses(writer: ReportWriter, runs: TraceRun[], outside: Cause[]): void {
  if (runs.length + outside.length === 0) writer.wrap("", "The session has no runs, and no call has failed.");
  for (const { run, status, prompt, cause } of runs) {
    writer.clip(0, joined(`Run ${run}`, status, oneLine(prompt ?? NO_TEXT, 200)), STYLES[toneOf(status)]);
    if (cause) writer.cause(cause);
    else if (status === "unfinished") writer.wrap("  ", UNFINISHED);
    else writer.wrap("  ", "No failure was left unrepaired.", "dim");
  }
  if (outside.length > 0) writer.wrap("", "Outside calls that failed", STYLES.bad);
  for (const { whose, message } of outside) writer.field(whose, message);
}
