import type { PermissionOption, SessionModeState } from "@agentclientprotocol/sdk";
import type { Mode } from "../policy/modes.ts";

/** `plan` is no mode of policy: it is a read-only run that ends with a plan. */
export type EditorMode = Mode | "plan";

const MODE_WORDS: Record<EditorMode, { name: string; description: string }> = {
  plan: { name: "Plan", description: "Changes nothing, and ends with a plan for you to accept" },
  "read-only": { name: "Read only", description: "Changes nothing" },
  ask: { name: "Ask", description: "Asks before changing files, and before commands that do more than read" },
  edit: { name: "Edit", description: "Changes files without asking" },
  auto: { name: "Auto", description: "Changes files and runs sandboxed commands without asking" },
};

export function modeState(current: EditorMode, offered: EditorMode[]): SessionModeState {
  return { currentModeId: current, availableModes: offered.map((id) => ({ id, ...MODE_WORDS[id] })) };
}

/** The ways to say yes to a plan. Each is named by the mode in which the plan would be carried out. */
export function waysToAccept(allowed: Mode[]): (PermissionOption & { optionId: Mode })[] {
  const ways = [
    { optionId: "ask", name: "Yes, and ask before each change", kind: "allow_once" },
    { optionId: "edit", name: "Yes, and allow edits", kind: "allow_always" },
    { optionId: "auto", name: "Yes, and allow edits and sandboxed commands", kind: "allow_always" },
  ] as const;
  return ways.filter(({ optionId }) => allowed.includes(optionId));
}
