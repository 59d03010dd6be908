import type { JsonObject } from "./json.ts";
import type { Outcome, ToolContext } from "./tool.ts";

export const HOOK_POINTS = ["before", "after", "end"] as const;
export type HookPoint = (typeof HOOK_POINTS)[number];

interface CallFacts {
  session: string;
  call: string;
  tool: string;
  /** As the journal holds them: what policy redacts is a placeholder. */
  args: JsonObject;
}

export type HookEvent =
  | (CallFacts & { on: "before" })
  | (CallFacts & { on: "after"; outcome: Outcome; output: string; exitCode?: number; changed: string[] })
  | { on: "end"; session: string; status: string; text: string };

/** A hook can only add to what the gate decides, so there is no way to say yes. */
export interface HookAnswer {
  /** Before a call, denies it. At the end of a run, sends the model back to work. After a call, it is a note. */
  refuse?: string;
  /** For the model. */
  note?: string;
  /** For the user. */
  notify?: string;
}

export interface Hook {
  /** Names it in the journal, and in messages. */
  name: string;
  on: HookPoint;
  matches(tool: string): boolean;
  timeoutMs: number;
  run(event: HookEvent, context: ToolContext): Promise<HookAnswer>;
}
