import type { Json } from "../core/json.ts";
import type { Emit } from "./format.ts";

/** Reports the provider's own calls, in a format where a call and its result come apart. */
export class ProviderCalls {
  private readonly running = new Map<string, { tool: string; input: Json }>();

  constructor(private readonly emit: Emit) {}

  begin(id: string, tool: string, input: Json): void {
    const earlier = this.running.get(id);
    if (earlier) this.emit({ type: "provider.call", ...earlier });
    this.running.set(id, { tool, input });
  }

  /** `tool` names a call that began in an earlier response, whose input was reported then. */
  finish(id: string, tool: string, output: Json): void {
    this.emit({ type: "provider.call", ...(this.running.get(id) ?? { tool, input: null }), output });
    this.running.delete(id);
  }

  /** Reports those that have no result yet, since this response may never bring one. */
  flush(): void {
    for (const call of this.running.values()) this.emit({ type: "provider.call", ...call });
    this.running.clear();
  }
}
