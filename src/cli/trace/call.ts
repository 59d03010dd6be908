import { shownOutcome } from "../../core/ending.ts";
import { grouped, oneLine } from "../../core/text.ts";
import type { PlacedCall } from "../../trace/index.ts";
import type { CallDetail } from "../../trace/model.ts";
import { type ReportWriter, STYLES } from "./report-writer.ts";
import * as words from "./words.ts";

/** One call in full. */
export function printCall(
  writer: ReportWriter,
  session: string,
  { run, round, call }: PlacedCall,
  detail: CallDetail,
): void {
  const { joined, durationText, NO_TEXT } = words;
  const { tokens, startedAt } = call;
  writer.wrap("", `${call.call} ${call.tool} ${call.target ?? call.paths.join(" ")}`, "bold");
  writer.field(
    "Outcome",
    joined(shownOutcome(call) === "ok" && "ok", words.callNotes({ ...call, verdicts: [] })),
    STYLES[words.callTone(call)],
  );
  if (run) {
    writer.field("Session", joined(session, `run ${run.run}`, `round ${round.round}`, run.user));
    writer.field("Prompt", oneLine(run.prompt ?? NO_TEXT, 300));
    writer.field("Model", joined(round.model, call.form && `${call.form} call`));
  } else {
    writer.field("Session", session);
    writer.field("Origin", words.originText(call));
    writer.field("Key", detail.key);
  }
  writer.field("Tool", joined(call.tool, call.version && `version ${call.version}`, call.risk && `risk ${call.risk}`));
  for (const verdict of call.verdicts)
    writer.field("Verdict", joined(words.verdictText(verdict), verdict.question?.reason));
  for (const { mode, message, action = "not answered", reason, by, values } of call.elicitations ?? []) {
    const asked = `${mode === "url" ? "link" : "form"}: ${oneLine(message ?? NO_TEXT, 300)}`;
    writer.field("Asked", joined(asked, action, reason ?? (by && `by ${by}`), values && JSON.stringify(values)));
  }
  writer.field("Targets", words.targetsText(call));
  writer.field(
    "Time",
    joined(
      words.timeText(call.openedAt),
      run && `written in ${durationText(call.receivedAt - call.openedAt)}`,
      startedAt !== undefined && `waited ${durationText(startedAt - call.receivedAt)}`,
      call.durationMs !== undefined && `ran for ${durationText(call.durationMs)}`,
    ),
  );
  const counts = tokens && `about ${grouped(tokens.written)} tokens written and ${grouped(tokens.returned)} returned`;
  writer.field("Cost", joined(words.costText(call.cost, true), counts));

  const section = (title: string) => writer.out.line(`\n${title}`, "bold");
  section("Arguments");
  if (!detail.args) writer.wrap("  ", NO_TEXT, "dim");
  for (const [name, text] of words.argumentTexts(detail.args ?? {})) {
    const isBlock = text.includes("\n");
    writer.wrap("  ", isBlock ? `${name}:` : `${name}: ${text}`);
    if (isBlock) writer.wrap("    ", text.replace(/\n$/, ""));
  }
  if (detail.output !== undefined && detail.output !== "") {
    section("Result");
    writer.wrap("  ", detail.output?.trimEnd() ?? NO_TEXT);
  }
  if (detail.sideEffects?.length) section("Side effects");
  for (const effect of detail.sideEffects ?? []) writer.wrap("  ", Object.values(effect).join(" "));
  if (call.changes.length > 0) section("Changes");
  writer.diff(2, detail.diff);
  for (const remark of words.diffRemarks(call, detail)) writer.wrap("  ", remark, "dim");
}
