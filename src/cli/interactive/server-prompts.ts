import { timeoutSignal } from "../../system/waiting.ts";
import { argumentsIn, usageOf } from "../../tools/prompts.ts";
import type { App } from "./app.ts";
import type { SlashCommand } from "./commands.ts";
import { send } from "./runs.ts";

/** The prompts of those MCP servers that answer within the time. */
export async function serverPrompts({ conversation }: App, withinMs: number): Promise<SlashCommand[]> {
  const prompts = await conversation.wiring?.runtime.prompts.list({ abortSignal: timeoutSignal(withinMs) });
  return (prompts ?? []).map((prompt) => ({
    name: prompt.name,
    about: prompt.description,
    takes: usageOf(prompt),
    async run(app, abortSignal, typed) {
      const { runtime } = conversation.wired;
      const filled = await runtime.prompts.get(prompt.name, argumentsIn(prompt, typed), { abortSignal });
      await send(app, abortSignal, filled.prompt, `/${prompt.name} ${typed}`.trimEnd(), filled.attachments);
    },
  }));
}
