import { LegatoError } from "../../core/errors.ts";
import { oneLine } from "../../core/text.ts";

/** Tenants and workspaces name folders, so they are spelled in a way that means the same on every file system. */
export const FOLDER_NAME = /^[a-z0-9][a-z0-9_-]{0,62}$/;
export const FOLDER_NAME_RULE = "up to 63 lower-case letters, digits, _ and -";

export const USER_NAME = /^[^\s\p{C}](?:[^\p{C}]{0,126}[^\s\p{C}])?$/u;
export const USER_NAME_RULE = "up to 128 printable characters";

export const TOOL_PATTERN = /^[\w*.-]{1,128}$/;
export const TOOL_PATTERN_RULE = "a tool's name, in which * stands for anything";

export function checkName(name: string, what: "tenant" | "user" | "tool"): string {
  const [form, rule] = (
    {
      tenant: [FOLDER_NAME, FOLDER_NAME_RULE],
      user: [USER_NAME, USER_NAME_RULE],
      tool: [TOOL_PATTERN, TOOL_PATTERN_RULE],
    } as const
  )[what];
  if (form.test(name)) return name;
  throw new LegatoError("usage", `${JSON.stringify(oneLine(name, 70))} cannot name a ${what}. Use ${rule}.`);
}
