import { createHash } from "node:crypto";
import { isObject, type Json, type JsonObject } from "../core/json.ts";
import { checkClaudeSchema } from "./answer-schema.ts";
import { type AnsweredRequest, AnthropicFrames, anthropicErrorBody } from "./anthropic-frames.ts";
import { checkProviderTools, waitingCode } from "./anthropic-provider-tools.ts";
import { demandImageSizes, withProgressUpdates } from "./claude-quirks.ts";
import type { RecordedImage } from "./script.ts";
import {
  demand,
  demandFewMarkers,
  demandImage,
  demandLimit,
  demandPlainObject,
  demandStreaming,
  demandToolName,
  demandUniqueNames,
  listAt,
  type PromptBlock,
  promptBlock,
  shortHash,
  type Vendor,
} from "./vendor.ts";

interface Turn {
  role: Json | undefined;
  content: JsonObject[];
}

export const anthropicVendor: Vendor = {
  read(body, { headers }) {
    const model = demandStreaming(body);
    demand(headers["anthropic-version"], "anthropic-version: header is required");
    demandLimit(body.max_tokens, "max_tokens");
    const { tools, preamble, turns } = partsOf(body);
    const names = tools
      .filter(({ type = "custom" }) => type === "custom")
      .map(({ name, input_schema }, at) => {
        demandToolName(name, `tools.${at}.name`);
        demand(
          isObject(input_schema) && input_schema.type === "object",
          `tools.${at}.input_schema.type: must be "object"`,
        );
        demandPlainObject(
          input_schema,
          `tools.${at}.custom.input_schema: input_schema does not support oneOf, allOf, or anyOf at the top level`,
        );
        return name;
      });
    demandUniqueNames(names);
    demand(turns[0]?.role === "user", "messages: must begin with a user message");
    demand(turns.at(-1)?.role === "user", "messages: must end with a user message, as this model has no prefill");
    checkPairing(turns, tools.length > 0);
    checkProviderTools(body, turns, String(headers["anthropic-beta"]));
    if (isObject(body.output_config) && body.output_config.format) checkClaudeSchema(body.output_config.format);
    checkBudget(body.thinking, body.max_tokens);
    demand(
      displayOf(body) !== "updates" ||
        String(headers["anthropic-beta"]).includes("thinking-display-updates-2026-08-18"),
      "thinking.adaptive.display: Input should be 'summarized' or 'omitted'",
    );

    const blocks = [...preamble];
    const prefix = new PrefixHash(preamble);
    let unanswered: PromptBlock[] = [];
    turns.forEach((turn, at) => {
      checkThinking(turn, prefix, `messages.${at}`);
      const own = blocksOf(turn, `messages.${at}`);
      prefix.add(own);
      blocks.push(...own);
      unanswered = turn.role === "user" ? [...unanswered, ...own] : [];
    });
    demandFewMarkers(blocks);
    return { model, blocks, cachesByMarker: true, unanswered, tools: names, maxTokens: body.max_tokens };
  },
  checkImages: demandImageSizes,
  returned: (pieces, body) => withProgressUpdates(pieces, String(body.model), displayOf(body)),
  errorBody: anthropicErrorBody,
  overflow: (input, output, window) =>
    input > window
      ? `prompt is too long: ${input} tokens > ${window} maximum`
      : `input length and \`max_tokens\` exceed context limit: ${input} + ${output} > ${window}`,
  frames: (body, serial, usage) => new AnthropicFrames(answered(body), serial, usage),
};

const displayOf = ({ thinking }: JsonObject) => (isObject(thinking) ? thinking.display : undefined);

function answered(body: JsonObject): AnsweredRequest {
  const { preamble, turns } = partsOf(body);
  return {
    model: body.model,
    waitingCode: waitingCode(turns.at(-2)),
    sign(thinking) {
      const prefix = new PrefixHash([...preamble, ...turns.flatMap((turn) => blocksOf(turn, "messages"))]);
      return `${shortHash(thinking)}.${prefix.digest()}`;
    },
  };
}

function partsOf(body: JsonObject): { tools: JsonObject[]; preamble: PromptBlock[]; turns: Turn[] } {
  const tools = listAt(body.tools ?? [], "tools");
  const system = body.system ? blocksOf({ role: "system", content: contentOf(body.system, "system") }, "system") : [];
  const turns = listAt(body.messages, "messages").map(({ role, content }, at) => {
    demand(role === "user" || role === "assistant", `messages.${at}.role: must be user or assistant`);
    return { role, content: contentOf(content, `messages.${at}.content`) };
  });
  const toolBlocks = tools.map((tool) =>
    promptBlock("tools", tool, JSON.stringify([tool.name, tool.description, tool.input_schema])),
  );
  return { tools, preamble: [...toolBlocks, ...system], turns };
}

function contentOf(content: Json | undefined, where: string): JsonObject[] {
  return typeof content === "string" ? [{ type: "text", text: content }] : listAt(content, where);
}

function blocksOf({ role, content }: Turn, where: string): PromptBlock[] {
  demand(content.length > 0, `${where}: must not be empty`);
  return content.map((block) => {
    const text = textOf(block);
    demand(block.type !== "text" || /\S/.test(text), `${where}: text blocks must not be blank`);
    return promptBlock(String(role), block, text, imagesIn(block, where));
  });
}

function imagesIn({ type, source, content }: JsonObject, where: string): RecordedImage[] {
  if (type === "tool_result") return contentOf(content ?? [], where).flatMap((inner) => imagesIn(inner, where));
  if (type !== "image") return [];
  demand(isObject(source) && source.type === "base64", `${where}: an image needs a base64 source`);
  return [demandImage(source.media_type, source.data, where)];
}

function checkBudget(thinking: Json | undefined, maxTokens: number): void {
  const budget = isObject(thinking) ? thinking.budget_tokens : undefined;
  demand(
    typeof budget !== "number" || (budget >= 1024 && budget < maxTokens),
    "thinking.budget_tokens: must be at least 1024, and less than max_tokens",
  );
}

function textOf(block: JsonObject): string {
  if (block.type === "tool_use") return `${block.name}${JSON.stringify(block.input)}`;
  if (block.type === "tool_result")
    return contentOf(block.content ?? "", "tool_result.content")
      .map(textOf)
      .join("");
  const text = block.type === "thinking" ? block.thinking : block.text;
  return typeof text === "string" ? text : "";
}

function checkPairing(turns: Turn[], hasTools: boolean): void {
  const seen = new Set<string>();
  const unanswered = new Set<Json | undefined>();
  turns.forEach(({ role, content }, at) => {
    const where = `messages.${at}`;
    const results = content.filter(({ type }) => type === "tool_result");
    const uses = content.filter(({ type }) => type === "tool_use");
    demand(hasTools || results.length + uses.length === 0, `${where}: tool blocks need the tools parameter`);
    demand((role === "user" ? uses : results).length === 0, `${where}: this role cannot hold such tool blocks`);
    results.forEach((result, position) => {
      demand(
        unanswered.delete(result.tool_use_id),
        `${where}: tool_result ${result.tool_use_id} has no tool_use in the previous message`,
      );
      demand(content[position] === result, `${where}: tool_result blocks must come first`);
      demand(!result.is_error || textOf(result), `${where}: a tool_result that is an error must have content`);
    });
    demand(unanswered.size === 0, `${where}: tool_use ids have no tool_result directly after them: ${[...unanswered]}`);
    for (const { id, name, input } of uses) {
      demand(
        typeof id === "string" && /^[a-zA-Z0-9_-]+$/.test(id),
        `${where}: tool_use.id must match ^[a-zA-Z0-9_-]+$`,
      );
      demand(!seen.has(id), `${where}: tool_use ids must be unique`);
      demandToolName(name, `${where}: tool_use.name`);
      demand(isObject(input), `${where}: tool_use.input must be an object`);
      seen.add(id);
      unanswered.add(id);
    }
  });
}

function checkThinking({ content }: Turn, prefix: PrefixHash, where: string): void {
  for (const block of content.filter(({ type }) => type === "thinking")) {
    demand(typeof block.signature === "string" && block.signature, `${where}: a thinking block needs its signature`);
    const [ofText, ofPrefix] = block.signature.split(".");
    demand(ofText === shortHash(textOf(block)), `${where}: invalid signature; a thinking block cannot be modified`);
    demand(
      ofPrefix === prefix.digest(),
      `${where}: the system prompt, tools or messages before a thinking block have changed`,
    );
  }
  demand(content.at(-1)?.type !== "thinking", `${where}: the final block cannot be thinking`);
}

/** Signatures are computed and not remembered, so a session can go on against another scripted provider. */
class PrefixHash {
  private readonly hash = createHash("sha256");

  constructor(blocks: PromptBlock[]) {
    this.add(blocks);
  }

  add(blocks: PromptBlock[]): void {
    for (const block of blocks) this.hash.update(block.identity);
  }

  digest(): string {
    return this.hash.copy().digest("base64url").slice(0, 22);
  }
}
