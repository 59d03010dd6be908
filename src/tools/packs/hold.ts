import { messageOf } from "../../core/errors.ts";
import { listOf } from "../../core/text.ts";
import type { AnyToolDefinition, SourceInstructions, ToolSource } from "../define-tool.ts";
import { type Definition, definitionOf, hashOf } from "./definition.ts";
import type { LockedTool, Origin, ToolLock } from "./lock.ts";

/** A tool as it is now, beside what was accepted. */
export interface Standing extends LockedTool {
  tool: AnyToolDefinition;
  held?: "changed" | "new" | "unverified";
  accepted?: Definition;
}

export function standingsOf(origin: Origin, tools: AnyToolDefinition[], record: LockedTool[] | "damaged"): Standing[] {
  const accepted = record === "damaged" ? [] : record;
  return tools.map((tool): Standing => {
    const now = { ...lockedToolOf(tool), tool };
    const versions = accepted.filter(({ name }) => name === tool.name);
    const before = versions.find(({ version }) => version === now.version) ?? versions.at(-1);
    if (!before) return { ...now, held: record === "damaged" ? "unverified" : "new" };
    // A server has a say only in these two. The rest comes from the user's settings, which need no accepting.
    const { description, schema } = now.definition;
    const hash = origin.kind === "mcp" ? hashOf({ ...before.definition, description, schema }) : now.hash;
    return before.hash === hash ? now : { ...now, held: "changed", accepted: before.definition };
  });
}

export function lockedToolOf(tool: AnyToolDefinition): LockedTool {
  const definition = definitionOf(tool);
  return { name: tool.name, version: tool.version ?? "1", hash: hashOf(definition), definition };
}

export function labelOf({ kind, name }: Origin): string {
  return `${kind === "mcp" ? "MCP server" : "tool pack"} ${name}`;
}

/** What these tools are measured against. A server is recorded as it is first seen; a pack only by the user. */
export function recordFor(lock: ToolLock, origin: Origin, tools: AnyToolDefinition[]): LockedTool[] | "damaged" {
  // A server that is down lists nothing, and must not be remembered so.
  if (origin.kind === "mcp" && tools.length > 0 && lock.read(origin) === undefined) {
    lock.recordFirstUse(origin, tools.map(lockedToolOf));
  }
  return lock.read(origin) ?? [];
}

export function textOf(instructions: SourceInstructions[] = []): string {
  return instructions.map(({ text }) => text).join("\n");
}

/** The model reads a server's instructions as it reads a description, so they too are recorded as first seen. */
function areAccepted(lock: ToolLock, origin: Origin, instructions: string): boolean {
  const tools = lock.read(origin);
  if (origin.kind === "mcp" && Array.isArray(tools) && lock.instructionsOf(origin) === undefined)
    lock.accept(origin, tools, instructions);
  return instructions === "" || instructions === lock.instructionsOf(origin);
}

/** Leaves out whatever differs from the lock, whenever it comes to differ. */
export function holdingChanges(source: ToolSource, lock: ToolLock, origin: Origin, acceptCommand: string): ToolSource {
  const warned = new Set<string>();
  let last: AnyToolDefinition[] = [];

  const isNews = (key: string) => !warned.has(key) && Boolean(warned.add(key));
  const judge = (tools: AnyToolDefinition[]) => {
    const standings = standingsOf(origin, tools, recordFor(lock, origin, tools));
    const news = standings.filter(({ held, name, hash }) => held && isNews(`${name} ${hash}`));
    const passed = standings.flatMap(({ held, tool }) => (held ? [] : tool));
    return { passed, warnings: news.length > 0 ? [heldToolsWarning(origin, news, acceptCommand)] : [] };
  };

  return {
    async list(signal) {
      const { tools, problems, missing, instructions } = await source.list(signal);
      // While something is held the lock is read again, so that accepting it reaches a run in progress.
      const isSame = tools.length === last.length && tools.every((tool, index) => tool === last[index]);
      if (isSame) return { tools: last, problems, missing, instructions };
      try {
        const { passed, warnings } = judge(tools);
        const isHeld = passed.length > 0 && !areAccepted(lock, origin, textOf(instructions));
        if (isHeld && isNews(textOf(instructions))) {
          warnings.push(heldWarning(origin, "its instructions (changed)", acceptCommand));
        }
        last = isHeld ? [] : passed;
        const given = isHeld || passed.length === 0 ? [] : instructions;
        return { tools: passed, problems: [...problems, ...warnings], missing, instructions: given };
      } catch (error) {
        const problem = `The ${labelOf(origin)} is left out: ${messageOf(error)}`;
        return { tools: [], problems: isNews(problem) ? [...problems, problem] : problems, missing: [problem] };
      }
    },
    watch: source.watch?.bind(source),
    close: () => source.close(),
  };
}

function heldToolsWarning(origin: Origin, held: Standing[], acceptCommand: string): string {
  const isDamaged = held.some((standing) => standing.held === "unverified");
  const names = listOf(held.map((standing) => (isDamaged ? standing.name : `${standing.name} (${standing.held})`)));
  const why = isDamaged ? ", whose lock file is damaged" : "";
  return heldWarning(origin, names, acceptCommand, why);
}

function heldWarning(origin: Origin, what: string, acceptCommand: string, why = ""): string {
  return `Held from the ${labelOf(origin)}${why}: ${what}. \`${acceptCommand}\` shows the difference and accepts it.`;
}
