import type { RunEvent } from "../journal/events.ts";
import type { ModelEvent } from "../model.ts";

/** Picks the progress notes out of a model's reasoning. A note is the block that comes right before a call. */
export class ProgressNotes {
  private block = "";
  private hasEnded = false;

  constructor(private readonly emit: (event: RunEvent) => void) {}

  take(event: ModelEvent): void {
    // A call that the provider runs by itself arrives as an opaque block.
    const isCall = event.type === "call.start" || event.type === "opaque";
    if (isCall && this.block.trim() !== "") this.emit({ type: "note", text: this.block.trim() });
    if (this.hasEnded || isCall) this.block = "";
    if (event.type === "reasoning") this.block += event.text;
    this.hasEnded = event.type === "reasoning.end";
  }
}
