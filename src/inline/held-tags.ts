import type { ScanEvent, TagCheck } from "../core/scanning.ts";

interface Held {
  tool: string;
  inReasoning: boolean;
  events: ScanEvent[];
  text: string;
  hasTarget: boolean;
}

/** Holds back a call that may be refused until that is known. A refused one comes out as prose and a near miss. */
export class HeldTags {
  private held?: Held;

  constructor(private readonly check: TagCheck) {}

  pass(event: ScanEvent): ScanEvent[] {
    if (event.type === "open" && this.check.mayRefuse(event.tool))
      this.held = { tool: event.tool, inReasoning: event.inReasoning, events: [], text: "", hasTarget: false };
    const { held } = this;
    if (!held) return [event];
    held.events.push(event);
    if (event.type === "close") return this.decide(held, event);
    if (event.type === "target") held.hasTarget = true;
    if (event.type !== "raw") return [];
    held.text += event.text;
    // The first text after the target has all of the opening tag. Most calls are cleared by that, and stream as usual.
    const isCleared = held.hasTarget && !this.check.mayRefuse(held.tool, held.text);
    held.hasTarget = false;
    if (isCleared) this.held = undefined;
    return isCleared ? held.events : [];
  }

  private decide({ tool, text, events, inReasoning }: Held, close: Extract<ScanEvent, { type: "close" }>): ScanEvent[] {
    this.held = undefined;
    const refusal = this.check.refusal(tool, text, close.args);
    if (!refusal) return events;
    // Nothing is read after a malformed call, so it has to stay one, which stops the response and says why.
    if (close.arrival === "malformed") return [...events.slice(0, -1), { ...close, problem: refusal.notice }];
    return [
      { type: "raw", text: refusal.text },
      { type: inReasoning ? "thought" : "prose", text: `${refusal.text}\n` },
      { type: "refused", notice: refusal.notice },
    ];
  }
}
