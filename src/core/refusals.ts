import { ToolError } from "./errors.ts";

/** The call is wrong as written, and nothing happened. */
export const invalid = (message: string) => new ToolError(message, { outcome: "invalid" });

/** The call may not do that, and nothing happened. */
export const denied = (message: string) => new ToolError(message, { outcome: "denied" });
