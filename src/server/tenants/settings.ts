import { dirname, resolve } from "node:path";
import type { Environment } from "../../core/environment.ts";
import type { Field } from "../../core/field.ts";
import { canBeMasked, SECRET_NAME, SECRET_RULE } from "../../core/secrets.ts";
import { DEFAULT_KEYS } from "../../settings/defaults.ts";
import { parseSettings } from "../../settings/document.ts";
import { POLICY_KEYS, readLayer, type SettingsLayer } from "../../settings/layer.ts";
import type { RuleOptions } from "../../settings/options.ts";
import { homeOf } from "../../settings/places.ts";
import { isInside, realPath } from "../../system/paths.ts";
import type { ToolSource } from "../../tools/define-tool.ts";
import { expand } from "../../tools/mcp/config.ts";
import { mcpSource } from "../../tools/mcp/index.ts";
import { checkServer, type McpServer, secretsOf } from "../../tools/mcp/servers.ts";
import { type PackOptions, packName, packPath, packSource } from "../../tools/packs/load.ts";
import { pathsIn } from "../../workspace/sandbox/server/grant.ts";
import type { SettingsText } from "../control/tenants.ts";
import { readSignIn, type SignInSettings } from "../identity/settings.ts";
import { readWebhook, type WebhookSettings } from "../webhooks/settings.ts";
import { FOLDER_NAME, FOLDER_NAME_RULE } from "./names.ts";
import { readQuotas, type TenantQuotas } from "./quotas.ts";
import { type RetentionSettings, readRetention } from "./retention.ts";

export interface TenantSettings extends SignInSettings {
  /** Its policy, and the defaults of its runs. */
  layers: SettingsLayer[];
  /** Names or patterns of the models that a caller may choose, besides the default. */
  models: string[];
  /** Its provider keys, and whatever else its commands and tools are to see. */
  env: Environment;
  /** For its tools alone. */
  secrets: Record<string, string>;
  instructions?: string;
  guidance: boolean;
  /** The folders that all its members share, by name. Absent if it has no workspaces, and so no file or shell tools. */
  workspaces?: Map<string, string>;
  quotas: TenantQuotas;
  webhook?: WebhookSettings;
  retention?: RetentionSettings;
  /** The tool packs that its file names. */
  packs?: string[];
  /** The paths that its confined MCP servers are granted. */
  granted?: string[];
  /** Where its relative paths start, which callers are not told. */
  folder?: string;
  /** Starts nothing until a source is listed. `local` leaves out HTTP servers. `secrets` are those in the settings of its MCP servers. */
  toolsIn(
    options: PackOptions,
    which?: "all" | "local",
  ): { sources: ToolSource[]; secrets: Record<string, string>; rules?: RuleOptions[] };
}

const OWN_KEYS = [
  "models",
  "env",
  "secrets",
  "instructions",
  "guidance",
  "workspaces",
  "quotas",
  "oidc",
  "allowedOrigins",
  "webhook",
  "retention",
  "mcpServers",
  "tools",
] as const;

/** `${NAME}` in `env`, `secrets`, `mcpServers` and `webhook` is read from `server`, so that no secret need be stored. */
export function readTenantSettings({ text, file }: SettingsText, server: Environment | "unchecked"): TenantSettings {
  const fields = parseSettings(Buffer.from(text), file).keys([...POLICY_KEYS, ...DEFAULT_KEYS, ...OWN_KEYS]);
  fields.approvals?.fail("a server always parks a call that needs approval. Remove approvals.");
  const base = dirname(file);
  const home = homeOf(server === "unchecked" ? {} : server);
  const layer = readLayer(fields, { origin: "file", source: file }, { base, home });
  // The shell in which an operator stores the file need not have the server's variables.
  const filled = (value: string, field: Field) =>
    server === "unchecked"
      ? value.replace(/\$\{.*?\}/g, (_name, at) => (at === 0 ? "https://unchecked.invalid" : "1"))
      : expand(value, field, server);
  const entriesOf = (field?: Field) => (field?.value === null ? [] : (field?.entries() ?? []));

  const env = entriesOf(fields.env).map(([name, field]) => {
    if (!/^[A-Za-z_]\w*$/.test(name) || name === "LEGATO_HOME") field.fail(`${name} cannot be set here.`);
    return [name, filled(field.text(), field)];
  });
  const secrets = entriesOf(fields.secrets).map(([name, field]) => {
    if (!SECRET_NAME.test(name)) field.fail("a secret's name has up to 100 letters, digits and _ . -.");
    const value = filled(field.text(), field);
    if (!canBeMasked(value) && (server !== "unchecked" || value === field.text()))
      field.fail(`${name} ${SECRET_RULE}.`);
    return [name, value];
  });
  const asksForWorkspaces = typeof fields.workspaces?.value === "boolean" ? fields.workspaces.flag() : undefined;
  const workspaces = entriesOf(asksForWorkspaces === undefined ? fields.workspaces : undefined).map(
    ([name, field]): [string, string] => {
      if (!FOLDER_NAME.test(name)) field.fail(`a workspace's name must be ${FOLDER_NAME_RULE}.`);
      return [name, resolve(base, field.text())];
    },
  );
  const servers = entriesOf(fields.mcpServers).flatMap(([name, field]): [string, McpServer][] => {
    const checked = checkServer(field, filled);
    return checked ? [[name, checked]] : [];
  });
  const packs = (fields.tools?.texts() ?? []).map((pack) => packName(pack, base));
  for (const pack of packs) {
    const [name] = workspaces.find(([, folder]) => isInside(packPath(pack, base), realPath(folder))) ?? [];
    if (name) fields.tools?.fail(`${pack} lies in the workspace ${name}, whose users could change it. Move it out.`);
  }

  return {
    layers: [layer],
    models: fields.models?.texts((name) => (/^[\w-]+\/\S+$/.test(name) ? undefined : "is not provider/model")) ?? [],
    env: Object.fromEntries(env),
    secrets: Object.freeze(Object.fromEntries(secrets)),
    folder: base,
    instructions: fields.instructions?.text(),
    guidance: fields.guidance?.flag() ?? false,
    workspaces: asksForWorkspaces || workspaces.length > 0 ? new Map(workspaces) : undefined,
    quotas: readQuotas(fields.quotas),
    ...readSignIn(fields),
    webhook: fields.webhook && readWebhook(fields.webhook, filled, server !== "unchecked"),
    retention: fields.retention && readRetention(fields.retention),
    packs,
    granted: servers.flatMap(([, one]) => ("url" in one ? [] : pathsIn(one.sandbox, base, home))),
    toolsIn(options, which = "all") {
      const chosen = servers.filter(([, one]) => which === "all" || !("url" in one));
      return {
        sources: [
          ...packs.map((pack) => packSource(pack, base, options)),
          ...(chosen.length > 0 && server !== "unchecked"
            ? [
                mcpSource(
                  { servers: Object.fromEntries(chosen), tools: layer.defaults.mcpTools, env: options.env, cwd: base },
                  true,
                ),
              ]
            : []),
        ],
        secrets: Object.assign({}, ...servers.map(([name, checked]) => secretsOf(name, checked))),
      };
    },
  };
}
