import { resolve } from "node:path";
import { LegatoError } from "../../core/errors.ts";
import { oneLine, plural } from "../../core/text.ts";
import type { Control } from "../../server/control/index.ts";
import type { SettingsText, TenantRow } from "../../server/control/tenants.ts";
import { overlap } from "../../server/identity/settings.ts";
import { SignIns, type TenantSignIn } from "../../server/identity/sign-ins.ts";
import { checkStopName } from "../../server/stop-names.ts";
import { applyStop } from "../../server/stops.ts";
import { checkTenantFile } from "../../server/tenants/check.ts";
import { checkName } from "../../server/tenants/names.ts";
import { readSettingsBytes } from "../../settings/document.ts";
import { plainText } from "../../workspace/input-files.ts";
import { type Host, screensOf } from "../host.ts";
import type { StoreFlags } from "../place.ts";
import { operator, withControl } from "../server-storage.ts";

interface TenantFlags extends StoreFlags {
  config?: string;
  tool?: string;
  reason?: string;
}

export function list(host: Host, flags: StoreFlags): Promise<number> {
  const { out } = screensOf(host);
  return withControl(host, flags, async ({ tenants, keys, runQueue, problems }) => {
    const reported = await problems.list();
    const rows = [];
    for (const { tenant, settings, createdAt } of await tenants.list()) {
      const states = (await runQueue.states(tenant)).map(({ state }) => state);
      const counted = (wanted: string) => states.filter((state) => state === wanted).length;
      const valid = (await keys.list(tenant)).filter(({ revokedAt }) => revokedAt === undefined);
      const counts = { keys: valid.length, running: counted("active"), parked: counted("parked") };
      const own = reported.flatMap(({ node, cause, ...problem }) => (problem.tenant === tenant ? { node, cause } : []));
      const stops = await tenants.stops(tenant);
      rows.push({ tenant, createdAt, config: settings?.file ?? null, ...counts, stops, problems: own });
    }
    if (flags.json) out.json({ tenants: rows });
    else {
      const cells = rows.map(({ tenant, keys, running, parked, stops, config }) => [
        ...[tenant, keys, running, parked].map(String),
        oneLine(stops.map(({ tool }) => tool ?? "everything").join(", "), 40) || "-",
        config ?? "-",
      ]);
      out.table([["TENANT", "KEYS", "RUNNING", "PARKED", "STOPPED", "SETTINGS FROM"], ...cells]);
      for (const { tenant, node, cause } of reported) out.line(`${tenant} cannot run on ${node}: ${cause}`, "yellow");
    }
    return 0;
  });
}

export async function add(host: Host, name: string, flags: TenantFlags): Promise<number> {
  const settings = flags.config === undefined ? undefined : await checkedFile(host, name, flags.config);
  return withControl(host, flags, async ({ tenants }) => {
    if (!(await tenants.add(checkName(name, "tenant"), settings, operator())))
      throw new LegatoError("usage", `There is a tenant ${name} already. \`legato tenants set\` changes its settings.`);
    await warnOfSharedTokens(host, tenants, name);
    return report(
      host,
      flags,
      { tenant: name },
      `Added ${name}. Next: legato keys create --tenant ${name} --user <name> --role admin`,
    );
  });
}

export async function set(host: Host, name: string, flags: TenantFlags): Promise<number> {
  const settings = await checkedFile(host, name, flags.config ?? "");
  return withControl(host, flags, async (control) => {
    await tenantNamed(control, name);
    await control.tenants.configure(name, settings, operator());
    await warnOfSharedTokens(host, control.tenants, name);
    return report(
      host,
      flags,
      { tenant: name },
      `Stored the settings of ${name}. Runs that are going keep the old ones until they pause.`,
    );
  });
}

export function show(host: Host, name: string, flags: StoreFlags): Promise<number> {
  return withControl(host, flags, async (control) => {
    const { settings } = await tenantNamed(control, name);
    return report(
      host,
      flags,
      { tenant: name, config: settings?.file ?? null, text: settings?.text ?? null },
      settings?.text.trimEnd() ?? `# ${name} has no stored settings.`,
    );
  });
}

export function stop(host: Host, name: string, flags: TenantFlags): Promise<number> {
  const tool = flags.tool === undefined ? undefined : checkName(flags.tool, "tool");
  return withControl(host, flags, async (control, store) => {
    await tenantNamed(control, name);
    if (tool !== undefined) await checkStopName(store, name, tool);
    const made = {
      tool,
      reason: flags.reason && oneLine(flags.reason, 500),
      ...operator(),
      at: Date.now(),
      byOperator: true,
    };
    const cancelled = await applyStop(control, name, made, (entry, message) => control.runQueue.post(entry, message));
    const effect = tool
      ? `Calls of ${tool} are now denied for ${name}.`
      : `Stopped ${name}, and cancelled ${plural(cancelled, "run")}.`;
    return report(host, flags, { tenant: name, ...made, cancelled }, effect);
  });
}

export function start(host: Host, name: string, flags: TenantFlags): Promise<number> {
  if (flags.tool !== undefined) checkName(flags.tool, "tool");
  return withControl(host, flags, async (control) => {
    await tenantNamed(control, name);
    const what = flags.tool === undefined ? name : `${flags.tool} for ${name}`;
    if (!(await control.tenants.lift(name, ({ tool }) => tool === flags.tool, operator())))
      throw new LegatoError("usage", `There is no stop on ${what}. \`legato tenants\` lists the stops.`);
    return report(host, flags, { tenant: name, tool: flags.tool }, `Lifted the stop on ${what}.`);
  });
}

export async function tenantNamed({ tenants }: Control, name: string): Promise<TenantRow> {
  const found = await tenants.find(checkName(name, "tenant"));
  if (found) return found;
  throw new LegatoError("usage", `There is no tenant ${name}. Add it with \`legato tenants add ${name}\`.`);
}

async function checkedFile(host: Host, tenant: string, given: string): Promise<SettingsText> {
  const file = resolve(host.cwd(), given);
  const bytes = readSettingsBytes(file);
  if (!bytes) throw new LegatoError("usage", `${file} does not exist. Check the path.`);
  const settings = { file, text: plainText(bytes, file) };
  // It would take the place of the tenant's rules and budgets.
  if (settings.text.trim() === "") throw new LegatoError("usage", `${file} is empty. For no settings, write {} in it.`);
  await checkTenantFile(settings, host.env, tenant);
  return settings;
}

/** Such a token is refused unless its request names the tenant, so the other tenant's users may be shut out. */
async function warnOfSharedTokens(host: Host, tenants: Control["tenants"], name: string): Promise<void> {
  const signIns = new SignIns(tenants, host.env, () => {});
  const own = (await signIns.of(name)).oidc;
  const sharesTokens = ({ tenant, oidc }: TenantSignIn) =>
    tenant !== name && oidc.some((other) => own.some((one) => overlap(one, other)));
  for (const { tenant } of own.length > 0 ? await signIns.where(sharesTokens) : [])
    screensOf(host).err.line(
      `legato: ${name} and ${tenant} accept the same tokens, so requests to either must now send Legato-Tenant. To tell them apart, give each its own audience or requiredClaims.`,
    );
}

function report(host: Host, flags: StoreFlags, json: object, line: string): number {
  const { out } = screensOf(host);
  if (flags.json) out.json(json);
  else out.line(line);
  return 0;
}
