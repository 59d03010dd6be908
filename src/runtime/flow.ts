import type { Flow } from "../core/journal/conversation-records.ts";
import type { Model, ProviderTool } from "../core/model.ts";

export interface FlowChoice {
  flow: Flow;
  /** A tag that one of the models wrote before a native call would never arrive. */
  losesTags: boolean;
  /** For the user, if this is not the flow that was asked for. */
  notices: string[];
}

/** A flow in which no call of the model, or of a fallback that takes over, can be lost. */
export function chooseFlow(asked: Flow | undefined, models: Model[], providerTools: ProviderTool[]): FlowChoice {
  const hiding = models.find((model) => model.hidesInterimText);
  // `text` declares no functions, so only a call of the provider's own tools can follow a tag.
  const isSafe = asked === "text" ? providerTools.length === 0 : asked === "native" || asked === "classic";
  if (!hiding || isSafe)
    return { flow: asked ?? "inline", losesTags: Boolean(hiding) && asked !== "text", notices: [] };
  const notice = `${hiding.id} does not return what it writes between calls as text, so the ${asked} flow would lose calls. Using the native flow.`;
  return { flow: "native", losesTags: true, notices: asked ? [notice] : [] };
}
