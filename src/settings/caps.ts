import { LegatoError } from "../core/errors.ts";
import type { PolicyLayer } from "../policy/layer.ts";
import { isLooser } from "../policy/modes.ts";
import type { Defaults } from "./defaults.ts";
import type { SettingsLayer } from "./layer.ts";
import { coversProviderTool } from "./tools.ts";

type Choices = Pick<Defaults, "mode" | "sandbox">;

/** Throws if the mode or the sandbox that a run ends up with goes past the organisation's limits. */
export function checkCaps(layers: PolicyLayer[], { mode = "ask", sandbox }: Choices): void {
  for (const { caps, source } of layers) {
    if (caps?.mode && isLooser(mode, caps.mode)) {
      throw new LegatoError(
        "usage",
        `${source} allows no mode looser than ${caps.mode}, so ${mode} is refused. Use --mode ${caps.mode}.`,
      );
    }
    if (caps?.sandbox === "auto" && sandbox === "none") {
      throw new LegatoError("usage", `${source} forbids running commands unconfined. Use --sandbox auto.`);
    }
  }
}

export function withinProviderToolCaps(
  layers: SettingsLayer[],
  defaults: Defaults,
): { defaults: Defaults; warnings: string[] } {
  const warnings: string[] = [];
  const providerTools = defaults.providerTools?.filter((tool) => {
    const forbids = layers.find(({ providerToolCap: cap }) => cap && !cap.some((one) => coversProviderTool(one, tool)));
    if (forbids)
      warnings.push(`The provider tool ${JSON.stringify(tool)} is ignored, since ${forbids.source} does not list it.`);
    return !forbids;
  });
  return { defaults: { ...defaults, ...(providerTools && { providerTools }) }, warnings };
}

/** A file's defaults give way to the limits, since one file serves many runs. */
export function withinCaps(layers: SettingsLayer[], defaults: Defaults): { defaults: Defaults; warnings: string[] } {
  const { defaults: capped, warnings } = withinProviderToolCaps(layers, defaults);
  for (const { caps, source } of layers) {
    if (caps?.mode && isLooser(capped.mode ?? "ask", caps.mode)) {
      if (capped.mode)
        warnings.push(`mode: ${capped.mode} is ignored, since ${source} allows no more than ${caps.mode}.`);
      capped.mode = caps.mode;
    }
    if (caps?.sandbox === "auto" && capped.sandbox === "none") {
      warnings.push(`sandbox: none is ignored, since ${source} forbids it.`);
      capped.sandbox = "auto";
    }
  }
  return { defaults: capped, warnings };
}
