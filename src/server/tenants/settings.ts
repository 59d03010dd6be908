import { dirname, resolve } from "node:path";
import type { Environment } from "../../core/environment.ts";
import type { Field } from "../../core/field.ts";
import { canBeMasked, SECRET_NAME, SECRET_RULE } from "../../core/secrets.ts";
import { DEFAULT_KEYS } from "../../settings/defaults.ts";
import { parseSettings } from "../../settings/document.ts";
import { POLICY_KEYS, readLayer, type SettingsLayer } from "../../settings/layer.ts";
import { homeOf } from "../../settings/places.ts";
import { expand } from "../../tools/mcp/config.ts";
import type { SettingsText } from "../control/tenants.ts";
import { readSignIn, type SignInSettings } from "../identity/settings.ts";
import { readWebhook, type WebhookSettings } from "../webhooks/settings.ts";
import { FOLDER_NAME, FOLDER_NAME_RULE } from "./names.ts";
import { readQuotas, type TenantQuotas } from "./quotas.ts";
import { type RetentionSettings, readRetention } from "./retention.ts";
import { readToolSettings, TOOL_KEYS, type ToolSettings } from "./tool-settings.ts";

export interface TenantSettings extends SignInSettings, ToolSettings {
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
  /** Where its relative paths start, which callers are not told. */
  folder?: string;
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
] as const;

/** `${NAME}` in `env`, `secrets`, `mcpServers`, `oauth` and `webhook` is read from `server`, so that no secret need be stored. */
export function readTenantSettings({ text, file }: SettingsText, server: Environment | "unchecked"): TenantSettings {
  const fields = parseSettings(Buffer.from(text), file).keys([
    ...POLICY_KEYS,
    ...DEFAULT_KEYS,
    ...OWN_KEYS,
    ...TOOL_KEYS,
  ]);
  fields.approvals?.fail("a server always parks a call that needs approval. Remove approvals.");
  const base = dirname(file);
  const home = homeOf(server === "unchecked" ? {} : server);
  const layer = readLayer(fields, { origin: "file", source: file }, { base, home });
  // The shell in which an operator stores the file need not have the server's variables.
  const knowsVariables = server !== "unchecked";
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
    if (!canBeMasked(value) && (knowsVariables || value === field.text())) field.fail(`${name} ${SECRET_RULE}.`);
    return [name, value];
  });
  const asksForWorkspaces = typeof fields.workspaces?.value === "boolean" ? fields.workspaces.flag() : undefined;
  const workspaces = entriesOf(asksForWorkspaces === undefined ? fields.workspaces : undefined).map(
    ([name, field]): [string, string] => {
      if (!FOLDER_NAME.test(name)) field.fail(`a workspace's name must be ${FOLDER_NAME_RULE}.`);
      return [name, resolve(base, field.text())];
    },
  );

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
    webhook: fields.webhook && readWebhook(fields.webhook, filled, knowsVariables),
    retention: fields.retention && readRetention(fields.retention),
    ...readToolSettings(fields, {
      ...{ base, home, workspaces, filled },
      serverEnv: knowsVariables ? server : undefined,
      secrets: Object.fromEntries(secrets),
      mcpTools: layer.defaults.mcpTools,
    }),
  };
}
