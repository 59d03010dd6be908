import type { HookFlags } from "../hooks/setup.ts";
import { realPath } from "../system/paths.ts";
import { shellWord } from "../system/shell-word.ts";
import type { Host } from "./host.ts";
import type { StoreFlags } from "./place.ts";

/** `legato hook …` for an agent's shell, whose PATH may have neither this Node nor this Legato unless it `usesPath`. */
export function commandLine(words: string[], usesPath = false): string {
  const program = usesPath ? ["legato"] : [process.execPath, realPath(process.argv[1] ?? "")];
  return [...program, "hook", ...words].map(shellWord).join(" ");
}

export function flagsOf({ dir, mode, policy = [], approvals, observe, confine, wait }: HookFlags): string[] {
  const valued = { "-C": dir, "--mode": mode, "--approvals": approvals, "--wait": wait };
  return [
    ...Object.entries(valued).flatMap(([flag, value]) => (value === undefined ? [] : [flag, String(value)])),
    ...policy.flatMap((file) => ["--policy", file]),
    ...(observe ? ["--observe"] : []),
    ...(confine ? ["--confine"] : []),
  ];
}

/** A database's URL may hold a password, so it never goes into an agent's settings or commands as a flag. */
export function storeFlags({ env }: Pick<Host, "env">): StoreFlags {
  return { databaseUrl: env.LEGATO_DATABASE_URL };
}
