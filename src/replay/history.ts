import { ToolError } from "../core/errors.ts";
import { LARGEST_ARTIFACT_CHARS } from "../core/executor/output.ts";
import { Unattended } from "../core/executor/result.ts";
import type { ModelCall } from "../core/journal/rounds.ts";
import { callWords } from "../core/wording/calls.ts";
import type { Recording } from "./recording.ts";
import { filledInto, type Taped } from "./tape.ts";

/** What the stand-ins look up in the whole session, beyond the stint that is being replayed. */
export class History {
  private readonly intents = new Map<string, Taped<"call.started">[]>();
  private readonly artifacts = new Map<string, string>();

  constructor(private readonly recording: Recording) {
    for (const record of recording.records as Taped[]) {
      if (record.type !== "call.started") continue;
      this.intents.set(record.facts.call, [...(this.intents.get(record.facts.call) ?? []), record]);
    }
  }

  /** Has the whole outputs of one stint's calls at hand, since a stand-in cannot wait for a store. */
  async loadOutputs(stint: Taped[]): Promise<void> {
    this.artifacts.clear();
    for (const record of stint) {
      const hash = record.type === "call.settled" ? record.facts.artifact : undefined;
      const bytes = hash && (await this.recording.blob(hash));
      if (hash && bytes)
        this.artifacts.set(hash, atFullLength(new TextDecoder("utf-8", { ignoreBOM: true }).decode(bytes)));
    }
  }

  /** The call's intent from record `seq` on, or else its last. */
  intentOf(call: string, seq: number) {
    const intents = this.intents.get(call) ?? [];
    return (intents.find((intent) => intent.seq >= seq) ?? intents.at(-1))?.facts;
  }

  /** What the tool or the gate said, before it was shortened or remarked on. */
  outputOf({ facts, content }: Taped<"call.settled">): string {
    return this.artifacts.get(facts.artifact ?? "") ?? content.observation.slice(0, facts.outputChars);
  }

  /** Why a call did not succeed, less what the gate adds to that for a command's changes or a second attempt. */
  causeOf(settled: Taped<"call.settled">, call: ModelCall | undefined, isSecondAttempt: boolean): string {
    let cause = this.outputOf(settled);
    if (isSecondAttempt) cause = filledInto((rest) => `${callWords.interrupted} ${rest}`, cause) ?? cause;
    const output = call?.staged && String(call.staged.result.output);
    if (output === undefined) return cause;
    const added = callWords.changesDiscarded("", output);
    return cause.endsWith(added) ? cause.slice(0, -added.length) : cause;
  }
}

/** The middle of a vast output was never kept, but the model was told how much it was not shown. */
function atFullLength(artifact: string): string {
  if (artifact.length <= LARGEST_ARTIFACT_CHARS) return artifact;
  const start = artifact.indexOf("\n", LARGEST_ARTIFACT_CHARS / 2 - 1);
  const end = artifact.indexOf("\n", start + 2);
  const lost = Number(artifact.slice(start, end).replace(/\D/g, ""));
  return artifact.slice(0, start) + " ".repeat(lost) + artifact.slice(end + 1);
}

export function errorOf({ facts: { outcome, unattended } }: Taped<"call.settled">, cause: string): ToolError {
  if (unattended) return new Unattended(filledInto(callWords.unattended, cause) ?? cause);
  const isARefusal = outcome === "invalid" || outcome === "denied" || outcome === "unknown";
  return new ToolError(cause, { outcome: isARefusal ? outcome : "failed" });
}
