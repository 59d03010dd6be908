import { shownOutcome } from "../../core/ending.ts";
import { grouped, oneLine } from "../../core/text.ts";
import type { PlacedCall } from "../../trace/index.ts";
import type { CallDetail } from "../../trace/model.ts";
import { type Sheet, STYLES } from "./sheet.ts";
import * as words from "./words.ts";

/** One call in full. */
export function printCall(sheet: Sheet, session: string, { run, round, call }: PlacedCall, detail: CallDetail): void {
  const { joined, durationText, NO_TEXT } = words;
  const { tokens, startedAt } = call;
  sheet.wrap("", `${call.call} ${call.tool} ${call.target ?? call.paths.join(" ")}`, "bold");
  sheet.field(
    "Outcome",
    joined(shownOutcome(call) === "ok" && "ok", words.callNotes({ ...call, verdicts: [] })),
    STYLES[words.callTone(call)],
  );
  sheet.field("Session", joined(session, `run ${run.run}`, `round ${round.round}`, run.user));
  sheet.field("Prompt", oneLine(run.prompt ?? NO_TEXT, 300));
  sheet.field("Model", joined(round.model, call.form && `${call.form} call`));
  sheet.field("Tool", joined(call.tool, call.version && `version ${call.version}`, call.risk && `risk ${call.risk}`));
  for (const verdict of call.verdicts)
    sheet.field("Verdict", joined(words.verdictText(verdict), verdict.question?.reason));
  sheet.field(
    "Time",
    joined(
      words.timeText(call.openedAt),
      `written in ${durationText(call.receivedAt - call.openedAt)}`,
      startedAt !== undefined && `waited ${durationText(startedAt - call.receivedAt)}`,
      call.durationMs !== undefined && `ran for ${durationText(call.durationMs)}`,
    ),
  );
  const counts = tokens && `about ${grouped(tokens.written)} tokens written and ${grouped(tokens.returned)} returned`;
  sheet.field("Cost", joined(words.costText(call.cost, true), counts));

  const section = (title: string) => sheet.out.line(`\n${title}`, "bold");
  section("Arguments");
  if (!detail.args) sheet.wrap("  ", NO_TEXT, "dim");
  for (const [name, text] of words.argumentTexts(detail.args ?? {})) {
    const isBlock = text.includes("\n");
    sheet.wrap("  ", isBlock ? `${name}:` : `${name}: ${text}`);
    if (isBlock) sheet.wrap("    ", text.replace(/\n$/, ""));
  }
  if (detail.output !== undefined && detail.output !== "") {
    section("Result");
    sheet.wrap("  ", detail.output?.trimEnd() ?? NO_TEXT);
  }
  if (detail.sideEffects?.length) section("Side effects");
  for (const effect of detail.sideEffects ?? []) sheet.wrap("  ", Object.values(effect).join(" "));
  if (call.changes.length > 0) section("Changes");
  sheet.diff(2, detail.diff);
  for (const remark of words.diffRemarks(call, detail)) sheet.wrap("  ", remark, "dim");
}
