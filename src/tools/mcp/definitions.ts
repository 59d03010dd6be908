import { createRequire } from "node:module";
import { isDeepStrictEqual } from "node:util";
import { nestsTooDeep, propertiesOf } from "../../core/arguments.ts";
import { digest } from "../../core/digest.ts";
import { messageOf } from "../../core/errors.ts";
import { canonicalJson, isObject, type JsonObject } from "../../core/json.ts";
import { head } from "../../core/text.ts";
import type { ToolContext } from "../../core/tool.ts";
import { nameMatcher } from "../../policy/globs.ts";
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
  const checkSchema = schemaChecker();
  const settingsFor = settingsLookup(owner.settings);
  const unused = new Set(Object.keys(owner.settings).filter((key) => key.startsWith(prefixOf(owner.server))));
  // A server's own tool of the same name comes first.
  const isFree = ({ name }: ListedTool) => !listed.some((entry) => isObject(entry) && entry.name === name);
  const ours = owner.hasResources ? RESOURCE_TOOLS.filter(isFree) : [];
  for (const entry of [...listed.slice(0, MCP_LIMITS.toolsPerServer), ...ours]) {
    if (!isObject(entry) || typeof entry.name !== "string" || entry.name === "") {
      owner.report("lists a tool with no name, which is left out.");
      continue;
    }
    const tool = entry as ListedTool;
    const isOurs = ours.includes(tool);
    const name = nameOf(owner.server, tool.name);
    unused.delete(name);
    names.push(name);
    const { enabled = true, task = false, ...settings } = settingsFor(name);
    if (!enabled) continue;
    try {
      if (definitions.has(name)) throw new Error("an earlier tool has the same name");
      const support = isObject(tool.execution) ? tool.execution.taskSupport : undefined;
      if (support === "required" && !owner.tasks) throw new Error("it runs only as a task, and its server takes none");
      // A tool that can also answer at once does so unless its settings ask, since a job costs a request more.
      const asTask = owner.tasks === "on-request" && (support === "required" || (support === "optional" && task));
      const job = asTask || (owner.tasks === "extension" && !isOurs) ? owner.job : undefined;
      const inputSchema = adaptSchema(tool.inputSchema);
      const about = [tool.description, tool.title].find((text) => typeof text === "string") ?? "";
      const description = head(about, MCP_LIMITS.descriptionChars).trim() || printable(tool.name, 200);
      const version = isOurs ? RESOURCES_VERSION : digest(canonicalJson({ description, inputSchema })).slice(0, 12);
      const known = previous.get(name);
      const outputSchema =
        isObject(tool.outputSchema) && !nestsTooDeep(tool.outputSchema) ? tool.outputSchema : undefined;
      if (
        known?.version === version &&
        Boolean(known.job) === Boolean(job) &&
        isDeepStrictEqual(known.outputSchema, outputSchema)
      ) {
        definitions.set(name, known);
        continue;
      }
      checkSchema(inputSchema);
      const body = settings.body?.filter((argument) => Object.hasOwn(propertiesOf(inputSchema), argument));
      if (body?.length === 0 && settings.body?.length) {
        owner.report(`has no argument ${settings.body.join(" or ")} in ${name}. Correct that tool's body setting.`);
      }
      // A critical call never streams. A write that names no path still asks in every mode that allows it.
      const risk = settings.risk ?? (settings.feedback === "predictable" ? "write" : "critical");
      const riskOfRead = async ({ uri }: { uri: string }, { signal }: ToolContext) =>
        // Any other URI is the model's own text, or a path that no rule on paths has seen.
        !/^\s*file:/i.test(uri) && (await owner.listsResource(uri, signal)) ? "read" : risk;
      definitions.set(name, {
        risk,
        feedback: "informative",
        recovery: "never",
        timeoutMs: MCP_DEFAULTS.timeoutMs,
        ...(isOurs && { risk: "read", recovery: "repeat" }),
        ...(isOurs && tool.name === "read_resource" && !settings.risk && { riskOf: riskOfRead }),
        ...settings,
        name,
        version,
        description,
        inputSchema,
        outputSchema,
        body,
        source: "mcp",
        execute: (input, context) => owner.call(tool, version, input, context, asTask),
        job,
      });
    } catch (error) {
      owner.report(`has a tool ${printable(tool.name, 100)} that is left out: ${printable(messageOf(error), 200)}.`);
    }
  }
  // A misspelt setting may have been meant to disable the tool, or to keep it from being repeated.
  for (const pattern of Object.keys(owner.settings)) {
    const intended = intendedName(pattern, names);
    if (!intended) continue;
    const meant = names.filter(nameMatcher([intended]));
    for (const name of meant) definitions.delete(name);
    unused.delete(pattern);
    owner.report(
      `has no tool ${pattern}, which the tool settings name. Did you mean ${intended}? It is left out until that is corrected.`,
    );
  }
  for (const name of unused) {
    if (/^[\w.-]+$/.test(name)) owner.report(`has no tool ${name}. Correct that name in the tool settings.`);
  }
  if (listed.length > MCP_LIMITS.toolsPerServer) {
    owner.report(`lists more than ${MCP_LIMITS.toolsPerServer} tools. The rest are left out.`);
  }
  return definitions;
}

/** One validator serves a whole list, since making it costs far more than checking a schema. */
function schemaChecker(): (schema: JsonObject) => void {
  const Ajv: typeof import("ajv").Ajv = createRequire(import.meta.url)("ajv/dist/2020.js");
  const ajv = new Ajv({ strict: false, validateFormats: false, logger: false });
  return (schema) => void ajv.compile(schema);
}
