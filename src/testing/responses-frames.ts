import type { JsonObject } from "../core/json.ts";
import type { ProviderCallPiece, StreamedReply } from "./script.ts";
import { type BlockStart, type Frames, type InputUsage, mcpNameIn, namedEvent, shortHash } from "./vendor.ts";

/** The encrypted content of a reasoning item. It is computed, so that another scripted provider accepts it too. */
export const seal = (id: string) => `sealed-${shortHash(id)}`;

const DELTAS = { text: "output_text", reasoning: "reasoning_summary_text", call: "function_call_arguments" };

export class ResponsesFrames implements Frames {
  private index = -1;
  private kind: BlockStart["kind"] | undefined;
  private item: JsonObject = {};
  private text = "";

  constructor(
    private readonly body: JsonObject,
    private readonly serial: number,
    private readonly usage: InputUsage | undefined,
  ) {}

  begin(): string {
    return this.response("created", { status: "in_progress" });
  }

  open(block: BlockStart): string {
    if (block.kind === "call" && block.fromCode) throw new Error("fromCode needs the Messages format");
    this.kind = block.kind;
    this.text = "";
    if (block.kind !== "call") {
      return block.kind === "text"
        ? this.add("msg", { type: "message", role: "assistant", content: [] })
        : this.add("rs", { type: "reasoning", summary: [] });
    }
    const call_id = block.id ?? `call_${this.serial}_${this.index + 1}`;
    return this.add("fc", { type: "function_call", call_id, name: block.name, arguments: "" });
  }

  delta(text: string): string {
    this.text += text;
    const type = `response.${DELTAS[this.kind ?? "text"]}.delta`;
    return namedEvent(type, { item_id: this.item.id, output_index: this.index, delta: text });
  }

  close(status = "completed"): string {
    const { kind, text, item, body } = this;
    this.kind = undefined;
    if (kind === "text") return this.done({ status, content: [{ type: "output_text", text, annotations: [] }] });
    if (kind === "call") {
      const whole = namedEvent("response.function_call_arguments.done", { output_index: this.index, arguments: text });
      return whole + this.done({ status, arguments: text });
    }
    const asked = Array.isArray(body.include) && body.include.includes("reasoning.encrypted_content");
    const summary = [{ type: "summary_text", text }];
    return this.done({ status, summary, encrypted_content: asked ? seal(String(item.id)) : null });
  }

  providerCall({ providerCall: tool, input = {}, output }: ProviderCallPiece): string {
    this.kind = undefined;
    const mcp = mcpNameIn(tool);
    const fields: JsonObject = mcp
      ? {
          type: "mcp_call",
          server_label: mcp.server,
          name: mcp.name,
          arguments: JSON.stringify(input),
          output: output ?? null,
        }
      : tool === "code_execution"
        ? {
            type: "code_interpreter_call",
            container_id: "cntr_scripted",
            code: input.code ?? "",
            outputs: output ?? null,
          }
        : { type: `${tool}_call`, action: input, results: output ?? null };
    return this.add("tool", { type: fields.type ?? null }) + this.done({ ...fields, status: "completed" });
  }

  finish(stop: "end" | "length" | "refusal", outputTokens: number, { rawStop }: StreamedReply): string {
    // As at OpenAI, an item that was cut is still reported done.
    const cutItem = this.kind ? this.close("incomplete") : "";
    const usage = this.usage && {
      input_tokens: this.usage.total,
      input_tokens_details: { cached_tokens: this.usage.cacheRead },
      output_tokens: outputTokens,
      total_tokens: this.usage.total + outputTokens,
    };
    const status = stop === "end" && !rawStop ? "completed" : "incomplete";
    const incomplete_details =
      status === "completed"
        ? null
        : { reason: rawStop ?? (stop === "length" ? "max_output_tokens" : "content_filter") };
    return cutItem + this.response(status, { status, incomplete_details, usage });
  }

  error(message: string, code = "server_error"): string {
    const error = { type: code, code, message, param: null };
    return namedEvent("error", { error }) + this.response("failed", { status: "failed", error });
  }

  private add(prefix: string, fields: JsonObject): string {
    const id = `${prefix}_${this.serial}_${++this.index}${this.item.type === "reasoning" ? "_reasoned" : ""}`;
    this.item = { id, status: "in_progress", ...fields };
    return namedEvent("response.output_item.added", { output_index: this.index, item: this.item });
  }

  private done(fields: JsonObject): string {
    return namedEvent("response.output_item.done", { output_index: this.index, item: { ...this.item, ...fields } });
  }

  private response(moment: string, fields: object): string {
    const response = { id: `resp_${this.serial}`, object: "response", model: this.body.model, ...fields };
    return namedEvent(`response.${moment}`, { response });
  }
}
