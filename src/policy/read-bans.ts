import type { Principal } from "../core/tool.ts";
import { type Condition, holds } from "./conditions.ts";
import { type ActiveRule, principalMiss, withDefaults } from "./rules.ts";
import type { IsFolder } from "./sensitive.ts";

const READING_TOOLS = ["read_file", "grep"];

/** The rules that would refuse `read_file` a path, or ask about it. They hold for every other way to read it too. */
export interface ReadBans {
  on(path: string, principal: Principal, context: unknown): ActiveRule[];
  /** Equal for two readers only if the same paths are banned for both. Nothing, if that cannot be told. */
  keyOf(principal: Principal, context: unknown): string | undefined;
}

export function readBansOf(rules: ActiveRule[], isFolder: IsFolder): ReadBans {
  const bans = rules.filter(
    (rule) =>
      rule.restricts &&
      (rule.risk?.includes("read") ?? true) &&
      // A rule that says nothing of paths is about a tool, and not about files.
      (rule.paths || (rule.when && readsPath(rule.when))) &&
      !rule.host &&
      !rule.command &&
      READING_TOOLS.some(rule.matchesTool),
  );
  const onContext = bans.filter(({ when }) => when?.variables.includes("context"));
  return {
    on: (path, principal, context) =>
      bans.filter((rule) => {
        if (principalMiss(rule, principal) || rule.paths?.covers(path) === false) return false;
        // Such a condition may hold for a folder's name and not for the files in it, so each file is judged alone.
        const isPerFile = rule.when && readsPath(rule.when);
        return applies(rule, path, principal, context) && !(isPerFile && (path === "." || isFolder(path)));
      }),
    keyOf: (principal, context) =>
      onContext.some(({ when }) => when && readsPath(when))
        ? undefined
        : JSON.stringify([principal, onContext.map((rule) => applies(rule, ".", principal, context))]),
  };
}

function readsPath({ variables, argumentNames, readsAllArguments }: Condition): boolean {
  return variables.includes("paths") || argumentNames.includes("path") || readsAllArguments;
}

function applies({ when, matchesTool }: ActiveRule, path: string, principal: Principal, context: unknown): boolean {
  // A total can pass its limit with any read, and a search or a command makes many.
  if (!when || when.variables.includes("totals")) return true;
  try {
    return holds(when, {
      args: { path },
      context,
      tool: READING_TOOLS.find(matchesTool),
      risk: "read",
      principal: withDefaults(principal),
      paths: [path],
      hosts: [],
      totals: {},
      undo: false,
      origins: {},
      targets: [],
    });
  } catch {
    // A condition that cannot be evaluated denies the call.
    return true;
  }
}
