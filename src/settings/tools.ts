import type { Field } from "../core/field.ts";
import type { ProviderTool } from "../core/model.ts";
import type { McpToolSettings } from "../tools/mcp/tool-settings.ts";

/** A ProviderTool that names the variable which holds its token, so that no file holds a secret. */
export type ProviderToolSetting =
  Exclude<ProviderTool, { kind: "mcp" }> | { kind: "mcp"; name: string; url: string; tokenVariable?: string };

/** By `mcp__server__tool` name or glob. */
export type McpTools = Record<string, McpToolSettings>;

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

/** The first source to set a field of a pattern wins. A pattern keeps its place, since order decides between globs. */
export function mergeMcpTools(sources: McpTools[]): McpTools {
  const merged = new Map<string, McpToolSettings>();
  for (const [pattern, settings] of sources.toReversed().flatMap((source) => Object.entries(source))) {
    const earlier = merged.get(pattern);
    const outputPolicy = settings.outputPolicy && {
      maxChars: settings.outputPolicy.maxChars ?? earlier?.outputPolicy?.maxChars,
      modelSummary: settings.outputPolicy.modelSummary ?? earlier?.outputPolicy?.modelSummary,
    };
    merged.set(pattern, { ...earlier, ...settings, ...(outputPolicy && { outputPolicy }) });
  }
  return Object.fromEntries(merged);
}

export function onlyDisables(tools: McpTools): boolean {
  return Object.values(tools).every(({ enabled, ...rest }) => enabled === false && Object.keys(rest).length === 0);
}
