import { isAbsolute, join, resolve } from "node:path";
import { pathToFileURL } from "node:url";
import { messageOf } from "../../core/errors.ts";
import { isObject } from "../../core/json.ts";
import { Secrets } from "../../core/secrets.ts";
import { oneLine } from "../../core/text.ts";
import type { ToolContext } from "../../core/tool.ts";
import { isFile, isInside, pathFrom, realPath } from "../../system/paths.ts";
import { unlessAborted } from "../../system/waiting.ts";
import { type AnyToolDefinition, type ToolSource, toTool } from "../define-tool.ts";

const LOAD_LIMIT_MS = 30_000;
const MOST_TOOLS = 1000;
const PACKAGE = /^(@[\w.-]+\/)?\w[\w.-]*(\/[\w./-]+)?$/;

type Listing = Awaited<ReturnType<ToolSource["list"]>>;

/** One spelling for each pack: `./path` within the workspace, an absolute path outside it, or a package's name. */
export function packName(given: string, workspace: string): string {
  const path = resolve(workspace, given);
  const isPath = /^\.\.?([\\/]|$)/.test(given) || isAbsolute(given) || (/\.[cm]?[jt]s$/.test(given) && isFile(path));
  if (!isPath) return given;
  return isInside(path, workspace) ? `./${pathFrom(workspace, path)}` : path;
}

/** The file of a pack that `packName` named, or the folder of its package. Neither need exist. */
export function packPath(name: string, workspace: string): string {
  const isModule = name.startsWith("./") || isAbsolute(name);
  const inPackage = /^(@[^/]+\/)?[^/]+/.exec(name)?.[0] ?? name;
  return realPath(isModule ? resolve(workspace, name) : join(workspace, "node_modules", inPackage));
}

export interface PackOptions extends Partial<Pick<ToolContext, "env" | "secrets">> {
  limitMs?: number;
  /** No run goes on without the pack, so one that fails to load is tried again by the next. */
  required?: boolean;
  /** For the cause of a failure, which must be masked before it is shortened. */
  masking?: Secrets;
  /** A function that makes the tools is not called, since what it would be given is not known here. */
  onlyImports?: boolean;
}

/** The pack that `packName` named. Its code runs at the first `list`. */
export function packSource(name: string, workspace: string, options: PackOptions = {}): ToolSource {
  let loading: Promise<Listing> | undefined;
  let reported = false;
  const closing = new AbortController();
  return {
    async list(signal) {
      loading ??= load(name, workspace, options, closing.signal);
      const listing = await unlessAborted(loading, signal);
      if (!listing) return { tools: [], problems: [] };
      if (options.required && listing.tools.length === 0 && listing.problems.length > 0) loading = undefined;
      const problems = reported ? [] : listing.problems;
      reported = true;
      return { tools: listing.tools, problems, missing: listing.problems };
    },
    close: async () => closing.abort(),
  };
}

async function load(name: string, workspace: string, options: PackOptions, closed: AbortSignal): Promise<Listing> {
  const { limitMs = LOAD_LIMIT_MS, env = process.env, secrets = {}, masking = new Secrets(env, secrets) } = options;
  const patience = new AbortController();
  const timer = setTimeout(() => patience.abort(), limitMs);
  try {
    const signal = AbortSignal.any([patience.signal, closed]);
    const exported = await unlessAborted(
      exportedBy(name, workspace, options.onlyImports ? undefined : { env, secrets }),
      signal,
    );
    if (!exported) throw new Error(`it was not ready within ${limitMs / 1000} s. Move slow work into execute`);
    return usable(name, exported);
  } catch (error) {
    const isTypeScript = hasCode(error, "ERR_UNKNOWN_FILE_EXTENSION") && /\.[cm]?ts\b/.test(messageOf(error));
    const cause = isTypeScript
      ? `Node ${process.versions.node} cannot run TypeScript. Compile it, or use Node 22.18 or later`
      : oneLine(masking.mask(messageOf(error)), 300).replace(/\.$/, "");
    return { tools: [], problems: [`The tool pack ${name} cannot be loaded: ${cause}.`] };
  } finally {
    clearTimeout(timer);
  }
}

async function exportedBy(
  name: string,
  workspace: string,
  setup?: Pick<ToolContext, "env" | "secrets">,
): Promise<unknown[]> {
  const module = await import(await locate(name, workspace));
  // CommonJS, and an ES module that was compiled to it, arrive wrapped in a default export.
  const inner = isObject(module.default) && !("name" in module.default) ? module.default : undefined;
  const exported = inner?.default ?? inner?.tools ?? module.default ?? module.tools;
  if (typeof exported === "function" && !setup) return [];
  const given = await (typeof exported === "function" ? exported(setup) : exported);
  const tools = given === undefined || given === null ? [] : [given].flat();
  if (tools.length === 0) throw new Error("it exports no tools. Export a definition or a list, as default or as tools");
  if (tools.length > MOST_TOOLS) throw new Error(`it has more than ${MOST_TOOLS} tools. Split it`);
  return tools;
}

/** The URL of the module that a pack starts from. */
export async function locate(name: string, workspace: string): Promise<string> {
  if (name.startsWith("./") || isAbsolute(name)) {
    const path = resolve(workspace, name);
    if (!isFile(path)) throw new Error(`there is no file ${path}. Name a .js or .mjs module`);
    return pathToFileURL(path).href;
  }
  if (!PACKAGE.test(name))
    throw new Error("it is neither a path such as ./tools.mjs nor a package's name without a version");
  // Node's own resolver starts from this file, and `require.resolve` misses what is exported only for `import`.
  const resolver = await import("import-meta-resolve");
  try {
    return resolver.resolve(name, pathToFileURL(join(workspace, "package.json")).href);
  } catch (error) {
    if (!hasCode(error, "ERR_MODULE_NOT_FOUND")) throw error;
    throw new Error(`no such file or package is in ${workspace}. Check the name, or install it there with npm`);
  }
}

function usable(pack: string, exported: unknown[]): Listing {
  const tools = new Map<string, AnyToolDefinition>();
  const problems: string[] = [];
  for (const [index, candidate] of exported.entries()) {
    try {
      if (!isObject(candidate) || candidate.name === undefined)
        throw new Error(`Entry ${index + 1} is not a tool with a name.`);
      const definition = candidate as unknown as AnyToolDefinition;
      const { name, version } = toTool(definition);
      const id = `${name}@${version}`;
      if (tools.has(id)) throw new Error(`A second tool is named ${id}.`);
      tools.set(id, definition);
    } catch (error) {
      const name = isObject(candidate) && typeof candidate.name === "string" ? candidate.name : "a tool";
      problems.push(`Left out ${oneLine(name, 80)} of the tool pack ${pack}. ${oneLine(messageOf(error), 300)}`);
    }
  }
  return { tools: [...tools.values()], problems };
}

function hasCode(error: unknown, code: string): boolean {
  return isObject(error) && error.code === code;
}
