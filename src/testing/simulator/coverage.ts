import { type History, recordOf, type WorldEvent } from "./history.ts";

const KINDS = {
  flow: ["inline", "native", "text", "classic"],
  form: ["inline", "native"],
  arrival: ["whole", "partial", "malformed"],
  outcome: ["ok", "invalid", "denied", "failed", "skipped", "incomplete", "unknown"],
  ok: [
    ...["write_file", "append_file", "edit_file", "make_dir", "touch_file", "copy_file", "move_file", "delete_file"],
    ...["read_file", "list_dir", "lookup", "charge", "upsert", "book", "redo", "continue_call", "finish"],
  ],
  cut: ["failure", "blind", "stray-closer", "cancel", "refusal", "new-input", "rollback"],
  stop: ["end", "length", "refusal", "cut", "failed", "interrupted", "silent", "crashed"],
  status: ["done", "failed", "stuck", "needs-approval", "over-budget", "cancelled"],
  fault: ["crash", "freeze", "wake", "journal-full", "disk-full", "cancel", "power-cut"],
  "power cut": ["emptied", "truncated", "zero-filled", "reverted", "missing", "back again"],
  "crash at": ["store", "disk", "tool", "approval"],
  "crash in": ["run", "resume", "rollback"],
  tool: ["fails", "busy", "lost-request", "lost-answer", "stalls", "lands-and-stalls", "lands-late", "undo"],
  reconcile: ["applied", "not applied", "unsure", "files"],
  "started again": ["file tool", "host's tool"],
  approval: ["yes", "no", "parked", "approve", "deny", "withdraw", "pending", "followed up"],
  rollback: ["whole", "to a call", "taken back", "preview", "failed"],
  other: ["near-miss", "resolved", "repair", "new epoch", "short body undone", "words kept"],
} as const;

/** How often each kind of thing happened. Every kind is listed, so one that never happened shows as 0. */
export function coverageOf(history: History): Record<string, number> {
  const counts: Record<string, number> = {};
  for (const [group, names] of Object.entries(KINDS)) for (const name of names) counts[`${group}: ${name}`] = 0;
  const count = (group: keyof typeof KINDS, name: string | undefined | false) => {
    const known = name ? counts[`${group}: ${name}`] : undefined;
    if (known !== undefined) counts[`${group}: ${name}`] = known + 1;
  };

  let operation = "";
  for (const event of history.events) {
    if (event.type === "began") operation = event.operation.kind;
    if (event.type === "fault" && event.fault === "crash") count("crash in", operation);
    countEvent(event, count);
  }
  const started = new Set<string>();
  for (const { facts } of history.records("call.started")) {
    count("started again", started.has(facts.call) && (facts.plan ? "file tool" : "host's tool"));
    started.add(facts.call);
  }
  for (const { written, settlements } of history.calls.values()) {
    count("ok", settlements[0]?.outcome === "ok" && written?.tool);
    // Only a call that went through the gate is timed.
    const foundOnDisk = settlements[0]?.outcome === "ok" && settlements[0].durationMs === undefined;
    count("reconcile", foundOnDisk && !written?.meaning.args.id && "files");
  }
  return counts;
}

type Count = (group: keyof typeof KINDS, name: string | undefined | false) => void;

function countEvent(event: WorldEvent, count: Count): void {
  switch (event.type) {
    case "began":
      count("flow", event.flow);
      count("approval", event.operation.kind === "answer" && event.operation.verb);
      return;
    case "fault":
      count("crash at", event.fault === "crash" && event.at.split(",")[0]);
      count("fault", event.fault);
      for (const kind of event.fault === "power-cut" ? event.at.split(", ") : []) count("power cut", kind);
      return;
    case "tool":
      count("reconcile", event.action === "reconcile" && event.note);
      count("tool", event.action === "start" ? event.note : event.action);
      return;
    case "answer":
      count("approval", event.allowed ? "yes" : "no");
      return;
    case "ended": {
      const { operation, ending } = event;
      count("status", ending.kind === "run" && ending.result.status);
      count("rollback", ending.kind === "broke" && ending.code === "rollback-failed" && "failed");
      if (operation.kind !== "rollback" || ending.kind !== "rollback" || ending.result.files.length === 0) return;
      const scope = operation.options.undo ? "taken back" : operation.options.to ? "to a call" : "whole";
      count("rollback", ending.result.status === "done" ? scope : ending.result.status);
      return;
    }
    case "stored":
      count("approval", recordOf(event, "run.parked") && "parked");
      count("approval", recordOf(event, "round.cut")?.facts.pending && "pending");
      count("approval", recordOf(event, "run.started")?.facts.followsUp && "followed up");
      count(
        "other",
        recordOf(event, "round.ended")?.facts.stop === "crashed" &&
          recordOf(event, "round.ended")?.content.prose.trim() &&
          "words kept",
      );
      count("form", recordOf(event, "call.received")?.facts.form);
      count("arrival", recordOf(event, "call.received")?.facts.arrival);
      count("outcome", recordOf(event, "call.settled")?.facts.outcome);
      count("cut", recordOf(event, "round.cut")?.facts.cause);
      count("stop", recordOf(event, "round.ended")?.facts.stop);
      count("other", recordOf(event, "notice")?.facts.kind);
      count("other", (recordOf(event, "epoch.started")?.facts.epoch ?? 0) > 1 && "new epoch");
      count("other", recordOf(event, "undo.started")?.facts.round !== undefined && "short body undone");
      return;
  }
}
