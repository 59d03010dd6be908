import type { GetPromptResult, Prompt } from "@modelcontextprotocol/client";
import { LegatoError } from "../../core/errors.ts";
import type { Secrets } from "../../core/secrets.ts";
import { grouped } from "../../core/text.ts";
import { serverPromptWords } from "../../core/wording/mcp-content.ts";
import type { Attachment } from "../../workspace/attachments.ts";
import type { SourcePrompt } from "../prompts.ts";
import { MCP_LIMITS } from "./limits.ts";
import { printable } from "./printable.ts";
import { toolResultOf } from "./results.ts";

type Get = (name: string, args: Record<string, string>, signal: AbortSignal) => Promise<GetPromptResult>;

/** A server's prompts, under names that can be typed as commands. One whose arguments cannot be shown is left out. */
export function promptsOf(server: string, listed: Prompt[], secrets: Secrets, get: Get): SourcePrompt[] {
  const prompts = new Map<string, SourcePrompt>();
  const shown = (text = "") => printable(secrets.mask(text), 200);
  for (const prompt of listed.slice(0, MCP_LIMITS.promptsPerServer)) {
    const name = `${commandWord(server)}:${commandWord(prompt.name)}`;
    const { arguments: takes = [] } = prompt;
    if (prompts.has(name) || takes.some((argument) => shown(argument.name) !== argument.name)) continue;
    prompts.set(name, {
      name,
      description: shown(prompt.description ?? prompt.title),
      arguments: takes.map(({ name, description, required = false }) => ({
        name,
        ...(description && { description: shown(description) }),
        required,
      })),
      get: async (args, signal) => attachmentsOf(name, await get(prompt.name, args, signal), secrets),
    });
  }
  return [...prompts.values()];
}

/** It has no dot or `@`, since the name goes into the user's own message, where it must not give an address. */
function commandWord(name: string): string {
  return (name.match(/[\p{L}\p{N}_-]+/gu) ?? ["_"]).join("-").slice(0, 64).toWellFormed();
}

function attachmentsOf(name: string, { messages }: GetPromptResult, secrets: Secrets): Attachment[] {
  const content = messages.flatMap(({ role, content }) =>
    role === "assistant" ? [{ type: "text" as const, text: serverPromptWords.assistant }, content] : [content],
  );
  const { output, images = [] } = toolResultOf({ content }, secrets);
  const text = String(output);
  if (text.length > MCP_LIMITS.promptChars) {
    const limit = `${grouped(MCP_LIMITS.promptChars)} characters`;
    throw new LegatoError("usage", `The prompt ${name} is over the limit of ${limit}. Ask its server for less.`);
  }
  return [
    { name, text: serverPromptWords.attached(text) },
    ...images.map(({ data }) => ({ name, bytes: Buffer.from(data, "base64") })),
  ];
}
