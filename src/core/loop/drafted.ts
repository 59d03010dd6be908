import type { ModelCall } from "../journal/rounds.ts";
import { canonicalJson } from "../json.ts";

/** The calls that a round made in its reasoning, and that its answer may yet repeat. */
export class DraftedCalls {
  private readonly unrepeated: { id: string; request: string }[] = [];

  /** Takes each call in turn, and gives the one in reasoning that it repeats, if any. Each can be repeated once. */
  repeatedBy(call: ModelCall): string | undefined {
    if (call.form !== "reasoning" && this.unrepeated.length === 0) return undefined;
    const request = call.tool + canonicalJson(call.args);
    if (call.form === "reasoning") {
      this.unrepeated.push({ id: call.id, request });
      return undefined;
    }
    const index = this.unrepeated.findIndex((earlier) => earlier.request === request);
    return index < 0 ? undefined : this.unrepeated.splice(index, 1)[0]?.id;
  }
}
