import { isDeepStrictEqual } from "node:util";
import { nestsTooDeep, propertiesOf } from "../../core/arguments.ts";
import { digest } from "../../core/digest.ts";
import { messageOf } from "../../core/errors.ts";
import { canonicalJson, isObject, type JsonObject } from "../../core/json.ts";
import { head } from "../../core/text.ts";
import type { ToolContext } from "../../core/tool.ts";
import { nameMatcher } from "../../policy/globs.ts";
import { newAjv } from "../ajv.ts";
import type { JobDefinition } from "../define-job.ts";
import type { AnyToolDefinition } from "../define-tool.ts";
import { intendedName } from "../names.ts";
import type { Connection } from "./connection.ts";
import { MCP_DEFAULTS, MCP_LIMITS } from "./limits.ts";
import { nameOf, prefixOf } from "./names.ts";
import { printable } from "./printable.ts";
import { RESOURCE_TOOLS, RESOURCES_VERSION } from "./resource-tools.ts";
import { adaptSchema } from "./schemas.ts";
import type { TaskHandle } from "./tasks.ts";
import { type McpToolSettings, settingsLookup } from "./tool-settings.ts";

/** A tool as its server lists it. Nothing but the name has been checked. */
export type ListedTool = JsonObject & { name: string };

/** The server whose tools these are, and how to reach it. */
interface Owner {
  server: string;
  settings: Record<string, McpToolSettings>;
  tasks: Connection["tasks"];
  hasResources?: boolean;
  listsResource(uri: string, signal: AbortSignal): Promise<boolean>;
  call(tool: ListedTool, version: string, input: JsonObject, context: ToolContext, asTask: boolean): Promise<unknown>;
  job: JobDefinition<TaskHandle>;
  report(problem: string): void;
}

/** One server's usable tools by name. Those that have not changed are the very objects in `previous`. */
export function definitionsOf(
  listed: unknown[],
  previous: ReadonlyMap<string, AnyToolDefinition>,
  owner: Owner,
): Map<string, AnyToolDefinition> {
  const definitions = new Map<string, AnyToolDefinition>();
  const names: string[] = [];
  // One validator serves the whole list, since making it costs far more than checking a schema.
  const ajv = newAjv(false, { allErrors: false });
  const settingsFor = settingsLookup(owner.settings);
  // A server's own tool of the same name comes first.
  const isFree = ({ name }: ListedTool) => !listed.some((entry) => isObject(entry) && entry.name === name);
  const resourceTools = owner.hasResources ? RESOURCE_TOOLS.filter(isFree) : [];
  for (const entry of [...listed.slice(0, MCP_LIMITS.toolsPerServer), ...resourceTools]) {
    if (!isObject(entry) || typeof entry.name !== "string" || entry.name === "") {
      owner.report("lists a tool with no name, which is left out.");
      continue;
    }
    const tool = entry as ListedTool;
    const name = nameOf(owner.server, tool.name);
    names.push(name);
    const { enabled = true, ...settings } = settingsFor(name);
    if (!enabled) continue;
    try {
      if (definitions.has(name)) throw new Error("an earlier tool has the same name");
      const [known, fresh] = [previous.get(name), definitionOf(tool, name, settings, owner)];
      if (known && isUnchanged(known, fresh)) {
        definitions.set(name, known);
        continue;
      }
      ajv.compile(fresh.inputSchema);
      if (fresh.body?.length === 0 && settings.body?.length)
        owner.report(`has no argument ${settings.body.join(" or ")} in ${name}. Correct that tool's body setting.`);
      definitions.set(name, fresh);
    } catch (error) {
      owner.report(`has a tool ${printable(tool.name, 100)} that is left out: ${printable(messageOf(error), 200)}.`);
    }
  }
  for (const name of misspeltInSettings(names, owner)) definitions.delete(name);
  if (listed.length > MCP_LIMITS.toolsPerServer) {
    owner.report(`lists more than ${MCP_LIMITS.toolsPerServer} tools. The rest are left out.`);
  }
  return definitions;
}

/** Throws the reason if the tool cannot be used. */
function definitionOf(
  tool: ListedTool,
  name: string,
  { task, ...settings }: Omit<McpToolSettings, "enabled">,
  owner: Owner,
): AnyToolDefinition {
  const isResourceTool = RESOURCE_TOOLS.includes(tool);
  const support = isObject(tool.execution) ? tool.execution.taskSupport : undefined;
  if (support === "required" && !owner.tasks) throw new Error("it runs only as a task, and its server takes none");
  // A tool that can also answer at once does so unless its settings ask, since a job costs a request more.
  const asTask = owner.tasks === "on-request" && (support === "required" || (support === "optional" && task === true));
  const inputSchema = adaptSchema(tool.inputSchema);
  const about = [tool.description, tool.title].find((text) => typeof text === "string") ?? "";
  const description = head(about, MCP_LIMITS.descriptionChars).trim() || printable(tool.name, 200);
  const version = isResourceTool ? RESOURCES_VERSION : digest(canonicalJson({ description, inputSchema })).slice(0, 12);
  // A critical call never streams. A write that names no path still asks in every mode that allows it.
  const risk = settings.risk ?? (settings.feedback === "predictable" ? "write" : "critical");
  const riskOfRead = async ({ uri }: { uri: string }, { signal }: ToolContext) =>
    // Any other URI is the model's own text, or a path that no rule on paths has seen.
    !/^\s*file:/i.test(uri) && (await owner.listsResource(uri, signal)) ? "read" : risk;
  return {
    risk,
    feedback: "informative",
    recovery: "never",
    timeoutMs: MCP_DEFAULTS.timeoutMs,
    ...(isResourceTool && { risk: "read", recovery: "repeat" }),
    ...(isResourceTool && tool.name === "read_resource" && !settings.risk && { riskOf: riskOfRead }),
    ...settings,
    name,
    version,
    description,
    inputSchema,
    outputSchema: isObject(tool.outputSchema) && !nestsTooDeep(tool.outputSchema) ? tool.outputSchema : undefined,
    body: settings.body?.filter((argument) => Object.hasOwn(propertiesOf(inputSchema), argument)),
    source: "mcp",
    execute: (input, context) => owner.call(tool, version, input, context, asTask),
    job: asTask || (owner.tasks === "extension" && !isResourceTool) ? owner.job : undefined,
  };
}

function isUnchanged(known: AnyToolDefinition, fresh: AnyToolDefinition): boolean {
  return (
    known.version === fresh.version &&
    Boolean(known.job) === Boolean(fresh.job) &&
    isDeepStrictEqual(known.outputSchema, fresh.outputSchema)
  );
}

/**
 * Reports the settings that name no tool, and gives the tools that they seem to mean. Such a setting may have been
 * meant to disable its tool, or to keep it from being repeated.
 */
function misspeltInSettings(names: string[], { server, settings, report }: Owner): string[] {
  return Object.keys(settings).flatMap((pattern) => {
    const intended = intendedName(pattern, names);
    if (intended) {
      const remedy = `Did you mean ${intended}? It is left out until that is corrected.`;
      report(`has no tool ${pattern}, which the tool settings name. ${remedy}`);
      return names.filter(nameMatcher([intended]));
    }
    const isOwnName = pattern.startsWith(prefixOf(server)) && /^[\w.-]+$/.test(pattern);
    if (isOwnName && !names.includes(pattern))
      report(`has no tool ${pattern}. Correct that name in the tool settings.`);
    return [];
  });
}
