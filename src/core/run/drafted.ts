import type { CallState } from "../journal/entities.ts";
import { canonicalJson } from "../json.ts";

/** The calls that a round made in its reasoning, and that its answer may yet repeat. */
export class DraftedCalls {
  private readonly unrepeated: { call: string; request: string }[] = [];

  concerns(call: CallState): boolean {
    return call.form === "reasoning" || this.unrepeated.length > 0;
  }

  /** Takes each call in turn, and gives the one in reasoning that it repeats, if any. Each can be repeated once. */
  repeatedBy(call: CallState): string | undefined {
    if (!this.concerns(call)) return undefined;
    const request = call.tool + canonicalJson(call.args);
    if (call.form === "reasoning") {
      this.unrepeated.push({ call: call.call, request });
      return undefined;
    }
    const index = this.unrepeated.findIndex((earlier) => earlier.request === request);
    return index < 0 ? undefined : this.unrepeated.splice(index, 1)[0]?.call;
  }
}
