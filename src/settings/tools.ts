import { LARGEST_LIMIT } from "../core/limits.ts";
import type { ProviderTool } from "../core/model.ts";
import type { Feedback, OutputPolicy, Risk } from "../core/tool.ts";
import { globProblem } from "../policy/globs.ts";
import type { Field } from "./field.ts";

/** A ProviderTool that names the variable which holds its token, so that no file holds a secret. */
export type ProviderToolSetting =
  Exclude<ProviderTool, { kind: "mcp" }> | { kind: "mcp"; name: string; url: string; tokenVariable?: string };

/** What the user vouches for about an MCP tool. The server's own annotations are only hints. */
export interface McpToolSetting {
  risk?: Risk;
  feedback?: Feedback;
  body?: string[];
  parallelSafe?: boolean;
  recovery?: "repeat" | "never";
  timeoutMs?: number;
  outputPolicy?: Partial<OutputPolicy>;
  enabled?: boolean;
}

/** By `mcp__server__tool` name or glob. */
export type McpToolSettings = Record<string, McpToolSetting>;

const KINDS = ["web_search", "code_execution", "mcp"] as const;

export function readProviderTools(list: Field): ProviderToolSetting[] {
  const seen = new Set<string>();
  return list.items().map((field) => {
    const tool = readProviderTool(field);
    const label = tool.kind === "mcp" ? `mcp ${tool.name}` : tool.kind;
    if (seen.has(label)) field.fail(`${label} is already in providerTools. Keep one of the two.`);
    seen.add(label);
    return tool;
  });
}

function readProviderTool(field: Field): ProviderToolSetting {
  const isBare = typeof field.value === "string";
  const named = isBare ? field : field.entries().find(([key]) => key === "kind")?.[1];
  const kind = named?.choice(KINDS) ?? field.fail(`a provider tool needs a kind: ${KINDS.join(", ")}.`);
  const keys = <Key extends string>(...known: Key[]): Partial<Record<Key, Field>> =>
    isBare ? {} : field.keys(["kind", ...known]);
  if (kind === "web_search") {
    keys();
    return { kind };
  }
  if (kind === "code_execution") return { kind, ...(keys("callsTools").callsTools?.flag() && { callsTools: true }) };

  const { name, url, tokenVariable } = keys("name", "url", "tokenVariable");
  if (!name || !url) return field.fail("write a provider's MCP server as { kind: mcp, name: …, url: … }.");
  return {
    kind,
    name: name.text((text) => (/^[\w-]{1,64}$/.test(text) ? undefined : "must be up to 64 letters, digits, _ and -")),
    url: url.url(),
    ...(tokenVariable && { tokenVariable: tokenVariable.variableName() }),
  };
}

/** A server is known by its address, since anyone can choose its name. */
export function coversProviderTool(allowed: ProviderToolSetting, wanted: ProviderToolSetting): boolean {
  if (wanted.kind === "mcp") return allowed.kind === "mcp" && new URL(allowed.url).href === new URL(wanted.url).href;
  if (wanted.kind === "web_search") return allowed.kind === wanted.kind;
  return allowed.kind === wanted.kind && (Boolean(allowed.callsTools) || !wanted.callsTools);
}

export function readMcpTools(section: Field): McpToolSettings {
  const entries = section.value === null ? [] : section.entries();
  return Object.fromEntries(
    entries.map(([pattern, field]) => {
      const problem = /^(mcp__|mcp_?\*|\*)\S*$/.test(pattern)
        ? globProblem(pattern)
        : "matches no MCP tool. Write mcp__server__tool or mcp__server__*";
      if (problem) field.fail(`${JSON.stringify(pattern.slice(0, 80))} ${problem}.`);
      return [pattern, readMcpTool(field)];
    }),
  );
}

function readMcpTool(field: Field): McpToolSetting {
  const { risk, feedback, body, parallelSafe, recovery, timeoutMs, outputPolicy, enabled } = field.keys([
    ...(["risk", "feedback", "body", "parallelSafe", "recovery", "timeoutMs", "outputPolicy", "enabled"] as const),
  ]);
  const output = outputPolicy?.keys(["maxChars", "modelSummary"]);
  return {
    ...(risk && { risk: risk.choice(["read", "write", "network", "execute", "critical"] as const) }),
    ...(feedback && { feedback: feedback.choice(["predictable", "informative"] as const) }),
    ...(body && { body: body.texts() }),
    ...(parallelSafe && { parallelSafe: parallelSafe.flag() }),
    ...(recovery && { recovery: recovery.choice(["repeat", "never"] as const) }),
    ...(timeoutMs && { timeoutMs: timeoutMs.count(LARGEST_LIMIT) }),
    ...(output && {
      outputPolicy: {
        ...(output.maxChars && { maxChars: output.maxChars.count(LARGEST_LIMIT) }),
        ...(output.modelSummary && {
          modelSummary: output.modelSummary.choice(["full", "head_tail", "summary_only"] as const),
        }),
      },
    }),
    ...(enabled && { enabled: enabled.flag() }),
  };
}

/** The first source to set a field of a pattern wins, and its patterns come last. */
export function mergeMcpTools(sources: McpToolSettings[]): McpToolSettings {
  const merged = new Map<string, McpToolSetting>();
  for (const [pattern, setting] of sources.toReversed().flatMap((source) => Object.entries(source))) {
    const earlier = merged.get(pattern);
    const outputPolicy = setting.outputPolicy && { ...earlier?.outputPolicy, ...setting.outputPolicy };
    merged.delete(pattern);
    merged.set(pattern, { ...earlier, ...setting, ...(outputPolicy && { outputPolicy }) });
  }
  return Object.fromEntries(merged);
}

export function onlyDisables(settings: McpToolSettings): boolean {
  return Object.values(settings).every(({ enabled, ...rest }) => !enabled && Object.keys(rest).length === 0);
}
