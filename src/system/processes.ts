import { codeOf } from "./errors.ts";

/** One that belongs to another user counts, though it cannot be signalled. */
export function processExists(pid: number): boolean {
  try {
    return process.kill(pid, 0);
  } catch (error) {
    return codeOf(error) !== "ESRCH";
  }
}
