import { describeCheck } from "./checks.ts";
import { type Defaults, keysNeedingTrust } from "./defaults.ts";
import { describeHook } from "./hooks.ts";
import type { SettingsLayer } from "./layer.ts";

/** Something in a project's settings that holds only once it is trusted. */
export interface Privilege {
  key: string;
  detail: string;
}

/** Splits a project's layer into what only tightens and what needs trust. */
export function withoutPrivileges(
  layer: SettingsLayer,
  otherwise: Defaults,
): { layer: SettingsLayer; privileges: Privilege[] } {
  const keys = keysNeedingTrust(layer.defaults, otherwise);
  const text = (value: unknown) => (typeof value === "string" ? value : JSON.stringify(value));
  const detailsOf = (key: keyof Defaults) => {
    if (key === "checks" || key === "formatters") return layer.defaults[key]?.map(describeCheck) ?? [];
    return key === "hooks" ? (layer.defaults.hooks?.map(describeHook) ?? []) : [text(layer.defaults[key])];
  };
  const privileges = [
    ...keys.flatMap((key) => detailsOf(key).map((detail) => ({ key, detail }))),
    ...layer.rules.flatMap((rule) => {
      const { id, decision, streams, waiveTargets, when, tool, risk, path, command, host, user, role, tenant } = rule;
      const matchers = Object.entries({
        tool,
        risk,
        path,
        command,
        host,
        user,
        role,
        tenant,
        when: when && [when.text],
      });
      const scope = matchers.flatMap(([name, values]) => (values ? `${name} ${values.join(", ")}` : [])).join("; ");
      const detail = `${id}: ${scope || "every call"}`;
      return [
        ...(decision === "allow" ? [{ key: "allow rules", detail }] : []),
        ...(streams ? [{ key: "streams", detail }] : []),
        ...(waiveTargets ? [{ key: "waiveTargets", detail: `${detail} (${waiveTargets.join(", ")})` }] : []),
      ];
    }),
    ...(layer.hosts ?? []).map((detail) => ({ key: "network.allow", detail })),
    ...layer.show.map((detail) => ({ key: "files.show", detail })),
  ];
  const rules = layer.rules
    .map((rule) => ({
      ...rule,
      decision: rule.decision === "allow" ? undefined : rule.decision,
      streams: undefined,
      waiveTargets: undefined,
    }))
    .filter(({ decision, redact, targets }) => decision || redact || targets);
  const defaults = Object.fromEntries(
    Object.entries(layer.defaults).filter(([key]) => !keys.includes(key as keyof Defaults)),
  );
  return { layer: { ...layer, rules, defaults, hosts: undefined, show: [] }, privileges };
}
