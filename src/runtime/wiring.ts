import type { SessionHolder } from "./holder.ts";
import type { Internals, RuntimeOptions } from "./options.ts";
import type { Resources } from "./resources.ts";
import type { Toolbox } from "./toolbox.ts";

/** What the parts of one runtime share. */
export interface Wiring {
  options: RuntimeOptions;
  internals: Internals;
  resources: Resources;
  tools: Toolbox;
  holder: SessionHolder;
}

/** What the gate needs besides the session. With `parksByDefault`, a question waits unless settings say to deny it. */
export function gateSettingsOf(
  { onApproval, onElicitation, instructions }: RuntimeOptions,
  { policy, mode, layers, approvals, hooks }: Resources,
  parksByDefault = false,
) {
  return {
    policy,
    mode,
    hooks,
    given: { instructions: instructions ? [instructions] : [] },
    quotas: layers.flatMap(({ budgets }) => budgets.quotas),
    approver: approvals === "ask" ? onApproval : undefined,
    elicitor: onElicitation,
    parks: approvals === "park" || (approvals === "ask" && parksByDefault),
  };
}
