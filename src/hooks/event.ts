import type { Environment } from "../core/environment.ts";
import type { JsonObject } from "../core/json.ts";
import type { HostReport } from "../core/session/outside-recovery.ts";
import type { Risk } from "../core/tool.ts";

/** Another agent's call under the name and arguments of Legato's own tool, where there is one, so that one rule fits both. */
export interface HostCall {
  tool: string;
  /** A path is absolute, or from the event's `cwd`. */
  args: JsonObject;
  /** For a tool that Legato has no equivalent of. Default `critical`. */
  risk?: Risk;
}

export interface ToolEvent {
  /** The agent's id for the call, if it has one. */
  id?: string;
  /** Several, where the agent's tool takes several files or URLs. */
  calls: HostCall[];
}

export type Answer =
  /** Leaves the call to the agent's own permissions. */
  | { decision: "pass" }
  | { decision: "allow" | "ask" | "deny"; reason: string }
  | { decision: "rewrite"; command: string };

/** How one agent's hooks speak. */
export interface Agent {
  name: string;
  /** The agent's names for the events that Legato wants. */
  events: Record<string, "before" | "after" | "end">;
  /** The agent's names for its main tools, with Legato's. A rule that uses one holds wherever Legato's name would. */
  aliases: Record<string, string[]>;
  /** It is documented to put a hook's question to its user. */
  asks: boolean;
  /** The variable in which it gives the folder that it was started in. */
  projectVariable?: string;
  read(tool: string, input: JsonObject, payload: JsonObject): ToolEvent;
  reportOf(payload: JsonObject): HostReport;
  /** What to print, if anything. */
  outputFor(answer: Answer, input: JsonObject): object | undefined;
  settings: {
    ofUser(env: Environment, home: string): string;
    ofProject: string;
    /** What stands beside a hook's `type` and `command`. */
    options(timeoutSeconds: number, blocks: boolean): JsonObject;
    /** What the user must still do. */
    nextStep: string;
  };
}

/** Only the fields that were given, so that a condition's `has()` works as it does on Legato's own calls. */
export function given(fields: Record<string, unknown>): JsonObject {
  return Object.fromEntries(
    Object.entries(fields).filter(([, value]) => value !== undefined && value !== null),
  ) as JsonObject;
}

/** The text in a tool's response, whatever its shape. */
export function textIn(response: unknown): string {
  return typeof response === "string" ? response : (JSON.stringify(response) ?? "");
}
