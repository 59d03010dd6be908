import { ToolError } from "../errors.ts";
import { type Effect, RISKS, type Risk, type Tool } from "../tool.ts";
import { callWords } from "../wording/calls.ts";
import type { Workspace } from "../workspace.ts";
import type { Prepared } from "./prepare.ts";

const RISK_OF_EFFECT = {
  read: "read",
  write: "write",
  delete: "write",
  network: "network",
  command: "execute",
} as const;

export function resolveEffects(effects: Effect[], workspace: Workspace | undefined): Effect[] {
  return effects.map((effect) => {
    if (!("path" in effect)) return effect;
    const { mayBeOutside, ...plain } = effect;
    const located = mayBeOutside && effect.kind === "read" ? workspace?.locate?.(effect.path) : undefined;
    return { ...plain, path: located ?? requireWorkspace(workspace).resolve(effect.path, effect.kind) };
  });
}

export function pathsOf(effects: Effect[]): string[] {
  return effects.flatMap((effect) => ("path" in effect ? effect.path : []));
}

/** The declared effects, and those that only the plan shows: what lies inside a folder, and the folders above. */
export function allEffects({
  phase,
  effects,
  plan,
}: Pick<Prepared, "effects" | "plan"> & Partial<Pick<Prepared, "phase">>): Effect[] {
  // The effects of a command's changes were made from their plan.
  if (phase === "changes") return effects;
  const named = new Set(effects.map((effect) => ("path" in effect ? `${effect.kind} ${effect.path}` : "")));
  const planned = [
    ...(plan?.changes ?? []).map(
      ({ path, after, protection }) =>
        ({ kind: after ? "write" : "delete", path, ...(protection && { protection }) }) as const,
    ),
    ...(plan?.reads ?? []).map((path) => ({ kind: "read", path }) as const),
  ];
  return [...effects, ...planned.filter(({ kind, path }) => !named.has(`${kind} ${path}`))];
}

export function requireWorkspace(workspace: Workspace | undefined): Workspace {
  if (!workspace) throw new ToolError(callWords.needsWorkspace);
  return workspace;
}

/** A call is as risky as the worst of what its tool claims and what it says it will touch. */
export function riskOf(tool: Tool, effects: Effect[], raised: Risk = "read"): Risk {
  const risks = [tool.risk, raised, ...effects.map((effect) => RISK_OF_EFFECT[effect.kind])];
  return risks.reduce((a, b) => (RISKS.indexOf(a) >= RISKS.indexOf(b) ? a : b));
}

export function changedPaths(effects: Effect[]): string[] {
  return effects.flatMap((effect) => (effect.kind === "write" || effect.kind === "delete" ? effect.path : []));
}

export function touchesWorkspace(effects: Effect[]): boolean {
  return effects.some(({ kind }) => kind === "write" || kind === "delete" || kind === "command");
}
