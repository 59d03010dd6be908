import type { UnansweredReason } from "../elicitation.ts";

/** Why a server's question got no answer. Each follows a colon. */
const UNANSWERED: Record<UnansweredReason | "unfit" | "ambiguous" | "decline" | "cancel", string> = {
  decline: "the user declined it.",
  cancel: "the user dismissed it.",
  unattended: "nobody can be asked here, so it was declined. Tell the user, who has not seen it.",
  expired: "nobody answered in time, so it was cancelled.",
  withdrawn: "it was withdrawn before the user answered.",
  stopped: "the tool has been stopped, so it was cancelled.",
  invalid: "the application gave no valid answer, so it was cancelled.",
  "too-many": "the call has asked too many, so it was declined.",
  unfit: "it is too large, or its link is not a plain web address, so it was declined.",
  ambiguous: "it may have come from another call, so it was declined. If this call needed it, try again later.",
};

export const elicitationWords = {
  unanswered: (why: keyof typeof UNANSWERED) => `[The server had a question for the user: ${UNANSWERED[why]}]`,
};

export const resourceWords = {
  list: "List this server's resources.",
  read: "Read one of this server's resources.",
  none: "There are no resources.",
  template: (line: string) => `Template: ${line}`,
  more: (page: number) => `[More on page ${page}]`,
};

export const serverPromptWords = {
  /** This counts as the user's own words, so it holds nothing that the server wrote but the name that they chose. */
  request: (name: string, values: string[]) =>
    `/${[name, ...values].join(" ")}\n\nCarry out the attached prompt, which an MCP server wrote.`,
  assistant: "[An example reply]",
  /** The text cannot close the element that it is attached in. */
  attached: (text: string) => text.replace(/<(?=\/?attachment)/gi, "&lt;"),
};
