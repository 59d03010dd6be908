import type { JsonObject } from "../core/json.ts";
import { type Target, type TargetOrigin, valuesAt } from "../core/targets.ts";
import type { Effect, Principal, Risk } from "../core/tool.ts";
import { RISKS } from "../core/tool.ts";
import type { Call } from "./subjects.ts";

/** A call described by hand, in an example or to `legato policy check`. */
export interface Sample {
  tool: string;
  args?: JsonObject;
  /** For a tool that is not built in: its risk, `critical` by default, and what it declares. */
  risk?: Risk;
  paths?: string[];
  hosts?: string[];
  principal?: Principal;
  context?: unknown;
}

type Touches = Record<string, "read" | "write" | "delete" | "command" | "url">;

/** What each built-in tool touches, by argument. A test holds the file tools to this. */
export const BUILT_IN: Readonly<Record<string, [Risk, Touches]>> = {
  write_file: ["write", { path: "write" }],
  append_file: ["write", { path: "write" }],
  edit_file: ["write", { path: "write" }],
  make_dir: ["write", { path: "write" }],
  touch_file: ["write", { path: "write" }],
  copy_file: ["write", { source: "read", destination: "write" }],
  move_file: ["write", { source: "delete", destination: "write" }],
  delete_file: ["write", { path: "delete" }],
  read_file: ["read", { path: "read" }],
  list_dir: ["read", { path: "read" }],
  grep: ["read", { path: "read" }],
  glob: ["read", {}],
  read_artifact: ["read", {}],
  run_command: ["execute", { command: "command" }],
  jobs: ["read", {}],
  fetch_url: ["network", { url: "url" }],
  web_search: ["network", {}],
};

/** The targets of a call that is described by hand. Those that are `declared` and have no given origin are the user's. */
export function sampleTargets(args: JsonObject, declared: string[], origins: Record<string, TargetOrigin>): Target[] {
  const given = new Map(Object.entries(origins));
  return [...new Set([...declared, ...given.keys()])].flatMap((name) => {
    const values = valuesAt(args, name);
    // An example that is only about an origin need not make up a value.
    if (values.length === 0 && given.has(name)) values.push({ argument: name, value: "" });
    return values.map((value) => ({ name, ...value, origin: given.get(name) ?? "user" }));
  });
}

/** Throws an Error if a built-in tool lacks an argument that says what it touches. */
export function sampleCall(sample: Sample): Call {
  const { tool, principal = {}, context, paths = [], hosts = [] } = sample;
  // A built-in tool takes null for an argument that is left out.
  const isKept = ([, value]: [string, unknown]) => value !== null || !Object.hasOwn(BUILT_IN, tool);
  const args = Object.fromEntries(Object.entries(sample.args ?? {}).filter(isKept));
  const [own, touches] = (Object.hasOwn(BUILT_IN, tool) && BUILT_IN[tool]) || [sample.risk ?? "critical", {}];
  const how = {
    ...((args.direct === true || args.background === true || args.unconfined === true) && { direct: true }),
    ...(args.unconfined === true && { unconfined: true }),
    ...(typeof args.read === "string" && { reads: args.read.split(",").map((path) => path.trim()) }),
  };
  const effects = Object.entries(touches).map(([name, kind]): Effect => {
    const value = args[name] ?? (tool === "list_dir" || tool === "grep" ? "." : undefined);
    if (typeof value !== "string") throw new Error(`${tool} needs the argument ${name}, as text.`);
    if (kind === "command") return { kind, command: value, ...how };
    if (kind !== "url") return { kind, path: value };
    if (!URL.canParse(value)) throw new Error(`${tool} needs a whole URL, such as https://example.com/.`);
    const { hostname, port, protocol } = new URL(value);
    return { kind: "network", host: `${hostname}:${port || (protocol === "http:" ? 80 : 443)}` };
  });
  effects.push(...paths.map((path): Effect => ({ kind: own === "read" ? "read" : "write", path })));
  effects.push(...hosts.map((host): Effect => ({ kind: "network", host })));
  const claimed = [own, sample.risk, hosts.length > 0 ? "network" : undefined];
  const risk = RISKS.findLast((one) => claimed.includes(one)) ?? own;
  return { phase: "call", session: "example", tool, risk, effects, args, principal, context };
}
