import { messageOf } from "../../core/errors.ts";

export interface Finding {
  check: "node" | "settings" | "model" | "key" | "endpoint" | "price" | "store" | "sandbox" | "mcp" | "telemetry";
  /** `warn`: runs work, but with less than they might. `skip`: there was nothing to check, or no way to. */
  status: "ok" | "warn" | "fail" | "skip";
  /** For `warn` and `fail`, the cause and then the remedy. */
  message: string;
}

/** One broken part must not hide the state of the others. Legato's errors name their own remedy. */
export async function attempted(check: Finding["check"], work: () => Promise<Finding[]>): Promise<Finding[]> {
  try {
    return await work();
  } catch (error) {
    return [{ check, status: "fail", message: messageOf(error) }];
  }
}
