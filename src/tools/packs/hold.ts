import { messageOf } from "../../core/errors.ts";
import { listOf } from "../../core/text.ts";
import type { AnyToolDefinition, SourceInstructions, ToolSource } from "../define-tool.ts";
import { readsResources } from "../mcp/resource-tools.ts";
import { type Definition, definitionOf, hashOf } from "./definition.ts";
import type { LockedTool, Origin, ToolLock } from "./lock.ts";

const NOUNS = { pack: "tool pack", mcp: "MCP server", registry: "MCP server", openapi: "API" };

/** What a source is measured against. */
export interface Baseline {
  toolsFor(listed: AnyToolDefinition[]): LockedTool[] | "damaged";
  instructionsFor(given: string): string | undefined;
}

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
    const isServer = origin.kind === "mcp" || origin.kind === "registry";
    const hash = isServer ? hashOf({ ...before.definition, description, schema }) : now.hash;
    return before.hash === hash ? now : { ...now, held: "changed", accepted: before.definition };
  });
}

export function lockedToolOf(tool: AnyToolDefinition): LockedTool {
  const definition = definitionOf(tool);
  return { name: tool.name, version: tool.version ?? "1", hash: hashOf(definition), definition };
}

export function labelOf({ kind, name }: Origin): string {
  return `${NOUNS[kind]} ${name}`;
}

/** A configured server is recorded as it is first seen. The model reads its instructions, so they are too. */
export function firstUseOf(lock: ToolLock, server: Origin): Baseline {
  return {
    toolsFor(listed) {
      // A server that is down lists nothing, and must not be remembered so.
      if (listed.length > 0 && lock.read(server) === undefined) lock.recordFirstUse(server, listed.map(lockedToolOf));
      const upgraded = upgradedRecord(lock, server, listed);
      if (upgraded) lock.accept(server, upgraded);
      return lock.read(server) ?? [];
    },
    instructionsFor(given) {
      const tools = lock.read(server);
      if (Array.isArray(tools) && lock.instructionsOf(server) === undefined) lock.accept(server, tools, given);
      return lock.instructionsOf(server);
    },
  };
}

/**
 * A record of 0.1.0, which has no instructions, with the tools that Legato itself now adds for the server's resources.
 * Nothing for any other record.
 */
export function upgradedRecord(lock: ToolLock, server: Origin, listed: AnyToolDefinition[]): LockedTool[] | undefined {
  const record = lock.read(server);
  if (!Array.isArray(record) || lock.instructionsOf(server) !== undefined) return undefined;
  const gained = listed.filter((tool) => readsResources(tool) && !record.some(({ name }) => name === tool.name));
  return gained.length > 0 ? [...record, ...gained.map(lockedToolOf)] : undefined;
}

export function textOf(instructions: SourceInstructions[] = []): string {
  return instructions.map(({ text }) => text).join("\n");
}

/** Leaves out whatever differs from the baseline, whenever it comes to differ. */
export function holdingChanges(
  source: ToolSource,
  baseline: Baseline,
  origin: Origin,
  acceptCommand: string,
): ToolSource {
  const warned = new Set<string>();
  let last: { tools: AnyToolDefinition[]; text: string } = { tools: [], text: "" };

  const isNews = (key: string) => !warned.has(key) && Boolean(warned.add(key));
  const judge = (tools: AnyToolDefinition[]) => {
    const standings = standingsOf(origin, tools, baseline.toolsFor(tools));
    const news = standings.filter(({ held, name, hash }) => held && isNews(`${name} ${hash}`));
    // What a server's resources and prompts say cannot be recorded, so they are held as soon as any of its tools is.
    const isAnyHeld = standings.some(({ held }) => held);
    const passed = standings.flatMap(({ held, tool }) => (held || (isAnyHeld && readsResources(tool)) ? [] : tool));
    return { passed, warnings: news.length > 0 ? [heldToolsWarning(origin, news, acceptCommand)] : [] };
  };

  return {
    async list(signal) {
      const { tools, problems, missing, instructions, prompts } = await source.list(signal);
      const text = textOf(instructions);
      // While something is held the baseline is read again, so that accepting it reaches a run in progress.
      const isSame = tools.length === last.tools.length && tools.every((tool, index) => tool === last.tools[index]);
      if (isSame && text === last.text) return { tools: last.tools, problems, missing, instructions, prompts };
      try {
        const { passed, warnings } = judge(tools);
        const isHeld = passed.length > 0 && baseline.instructionsFor(text) !== text && text !== "";
        if (isHeld && isNews(text)) {
          warnings.push(heldWarning(origin, "its instructions (changed)", acceptCommand));
        }
        last = isHeld || passed.length === 0 ? { tools: [], text: "" } : { tools: passed, text };
        const given = isHeld || passed.length === 0 ? [] : instructions;
        const listing = { tools: passed, problems: [...problems, ...warnings], missing, instructions: given };
        return passed.length < tools.length ? listing : { ...listing, prompts };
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
