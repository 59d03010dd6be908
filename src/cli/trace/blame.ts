import type { Author, Blame } from "../../blame/index.ts";
import { outcomeText, shownOutcome } from "../../core/ending.ts";
import { grouped, listOf, oneLine } from "../../core/text.ts";
import type { TraceRun } from "../../trace/model.ts";
import { type Sheet, STYLES } from "./sheet.ts";
import { joined, NO_TEXT, timeText, toneOf, UNFINISHED, verdictsText } from "./words.ts";

const READINGS_SHOWN = 10;

const OBSTACLES = {
  gone: "a version of the file was erased or lost",
  "too-different": "two versions differ too much to compare",
  "too-many-versions": "the file has too many versions",
};

export function printBlame(sheet: Sheet, blame: Blame): void {
  const { path, line, text, author, origin, changedOutside } = blame;
  sheet.wrap("", line === undefined ? path : `${path}:${line}`, "bold");
  if (text) sheet.wrap("│ ", text);
  sheet.wrap("", findingOf(blame), origin === "legato" ? "green" : "yellow");
  if (changedOutside && origin === "legato")
    sheet.wrap("", "The file has since been changed outside Legato.", "yellow");
  if (author) printAuthor(sheet, author);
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
  if (author.kind === "call") return `${author.call.call} ${author.call.tool}`;
  if (author.kind === "accepted") return `a dry run that ${author.by} accepted`;
  return author.reverts ? "a rollback being taken back" : "a rollback";
}

function printAuthor(sheet: Sheet, author: Author): void {
  const { session } = author;
  sheet.out.line();
  sheet.field("When", timeText(author.at));
  if (author.kind !== "call") {
    sheet.field("Session", session);
    sheet.field("By", author.by);
    if (author.kind === "rollback") sheet.field(author.reverts ? "Restored" : "Undid", listOf(author.calls));
    return;
  }
  const { call, read, readings } = author;
  sheet.field("Session", joined(session, `run ${author.run}`, `round ${author.round}`));
  sheet.field("User", author.user);
  sheet.field("Prompt", oneLine(author.prompt ?? NO_TEXT, 300));
  for (const { by, text } of author.steered) sheet.field("Steered", oneLine(`${by}: ${text ?? NO_TEXT}`, 300));
  sheet.field("Model", author.model ?? NO_TEXT);
  sheet.field("Tool", joined(call.tool, call.version && `version ${call.version}`, call.target));
  sheet.field("Outcome", shownOutcome(call) !== "ok" && outcomeText(call));
  sheet.field("Verdict", verdictsText(call));
  sheet.field("Dry run", author.acceptedBy !== undefined && `accepted by ${author.acceptedBy}`);

  const latest = read.slice(-READINGS_SHOWN).map(({ call = "attached", tool, target, summarised }) => {
    return oneLine([call, tool, target, summarised && "(since summarised)"].filter(Boolean).join(" "), 200);
  });
  const earlier = readings > latest.length ? [`${grouped(readings - latest.length)} earlier results, then`] : [];
  const blind = author.change.before?.kind === "file" && !author.hadReadFile ? ["(it had not read this file)"] : [];
  sheet.field("Had read", [...earlier, ...latest, ...(readings > 0 ? blind : ["nothing but its prompts"])].join("\n"));
  sheet.out.line(`\nlegato show ${session} --call ${call.call}`, "dim");
}

export function printCauses(sheet: Sheet, runs: TraceRun[]): void {
  if (runs.length === 0) sheet.wrap("", "The session has no runs.");
  for (const { run, status, prompt, cause } of runs) {
    sheet.clip(0, joined(`Run ${run}`, status, oneLine(prompt ?? NO_TEXT, 200)), STYLES[toneOf(status)]);
    if (cause) sheet.cause(cause);
    else if (status === "unfinished") sheet.wrap("  ", UNFINISHED);
    else sheet.wrap("  ", "No failure was left unrepaired.", "dim");
  }
}
