import { LegatoError } from "../core/errors.ts";
import type { PolicyLayer } from "../policy/layer.ts";
import { isLooser } from "../policy/modes.ts";
import type { Defaults } from "./defaults.ts";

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

/** A file's defaults give way to the limits, since one file serves many runs. */
export function withinCaps(layers: PolicyLayer[], defaults: Defaults): { defaults: Defaults; warnings: string[] } {
  const capped = { ...defaults };
  const warnings: string[] = [];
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
