import { dirname, resolve } from "node:path";
import type { Environment } from "../../core/environment.ts";
import type { Field } from "../../core/field.ts";
import { canBeMasked, SECRET_NAME, SECRET_RULE } from "../../core/secrets.ts";
import { DEFAULT_KEYS } from "../../settings/defaults.ts";
import { parseSettings } from "../../settings/document.ts";
import { POLICY_KEYS, readLayer, type SettingsLayer } from "../../settings/layer.ts";
import type { RuleOptions } from "../../settings/options.ts";
import { homeOf } from "../../settings/places.ts";
import { isFile, isInside, realPath } from "../../system/paths.ts";
import { readLock } from "../../tools/lock/file.ts";
import { openEntry } from "../../tools/lock/source.ts";
import { expand } from "../../tools/mcp/config.ts";
import { mcpSource } from "../../tools/mcp/index.ts";
import { MCP_LIMITS } from "../../tools/mcp/limits.ts";
import { checkServer, type McpServer, secretsOf } from "../../tools/mcp/servers.ts";
import { type PackOptions, packName, packPath, packSource } from "../../tools/packs/load.ts";
import { ownPack, type TracedSource } from "../../tools/provenance.ts";
import { pathsIn } from "../../workspace/sandbox/server/grant.ts";
import { TOOL_REVIEWS, type ToolReview } from "../catalogue/reviewed-source.ts";
import { readLockOAuth } from "../connections/locked.ts";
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
  /** Which versions of its tools wait for an admin. Default `changes`. */
  toolReview?: ToolReview;
  /** Where its relative paths start, which callers are not told. */
  folder?: string;
  /**
   * Starts nothing until a source is listed. `local` leaves out HTTP servers and the lock. `secrets` are those in the
   * settings of its MCP servers, and `granted` the paths that the lock grants.
   */
  toolsIn(
    options: PackOptions,
    which?: "all" | "local",
  ): { sources: TracedSource[]; secrets: Record<string, string>; rules?: RuleOptions[]; granted?: string[] };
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
  "lock",
  "oauth",
  "toolReview",
] as const;

/** `${NAME}` in `env`, `secrets`, `mcpServers`, `oauth` and `webhook` is read from `server`, so that no secret need be stored. */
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
  if (servers.length > MCP_LIMITS.servers)
    fields.mcpServers?.fail(`there are more than ${MCP_LIMITS.servers} servers. Use fewer.`);
  const packs = (fields.tools?.texts() ?? []).map((pack) => packName(pack, base));
  const keepOutOfWorkspaces = (field: Field | undefined, given: string, path: string) => {
    const [name] = workspaces.find(([, folder]) => isInside(path, realPath(folder))) ?? [];
    if (name) field?.fail(`${given} lies in the workspace ${name}, whose users could change it. Move it out.`);
  };
  for (const pack of packs) keepOutOfWorkspaces(fields.tools, pack, packPath(pack, base));
  const lock = fields.lock && realPath(resolve(base, fields.lock.text()));
  if (lock) keepOutOfWorkspaces(fields.lock, "the lock", lock);
  const withOAuthIn = readLockOAuth(fields.oauth, Object.fromEntries(secrets), filled);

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
    toolReview: fields.toolReview?.choice(TOOL_REVIEWS),
    toolsIn(options, which = "all") {
      const chosen = server === "unchecked" ? [] : servers.filter(([, one]) => which === "all" || !("url" in one));
      const shared = { tools: layer.defaults.mcpTools, env: options.env, cwd: base };
      if (lock && !isFile(lock)) fields.lock?.fail(`there is no file ${lock}. \`legato tools add\` writes one.`);
      const entries = lock ? readLock(lock) : [];
      const { env = {}, secrets, required } = options;
      const opening = { root: dirname(lock ?? file), env, secrets, required, mcpTools: shared.tools, pack: options };
      const withOAuth = withOAuthIn(entries);
      const sourceOf = (name: string, one: McpServer) => ({
        ...mcpSource({ servers: { [name]: one }, ...shared }, true),
        remote: "url" in one ? one : undefined,
      });
      return {
        sources: [
          ...(which === "all" ? entries : []).map((entry) => {
            const remote = withOAuth.get(entry.name);
            // Not `entrySource`, which would hide a changed tool from the admins who are to review it.
            return { ...(remote ? sourceOf(entry.name, remote) : openEntry(entry, opening)), provenance: entry };
          }),
          ...packs.map((name) => ownPack(name, packSource(name, base, options))),
          ...chosen
            .toSorted(([a], [b]) => (a < b ? -1 : 1))
            .map(([name, one]) => ({ ...sourceOf(name, one), provenance: { kind: "mcp" as const, name } })),
        ],
        granted: entries.flatMap(({ grant }) => pathsIn(grant, opening.root, home)),
        secrets: Object.assign({}, ...[...servers, ...withOAuth].map(([name, checked]) => secretsOf(name, checked))),
      };
    },
  };
}
