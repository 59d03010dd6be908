/** The code of an error from the operating system, such as `ENOENT`. Nothing for any other error. */
export function codeOf(error: unknown): string | undefined {
  const code = (error as { code?: unknown } | null)?.code;
  return typeof code === "string" && /^(E[A-Z0-9]+|UNKNOWN)$/.test(code) ? code : undefined;
}

/** Whether `action` succeeded, for steps that the system may refuse without harm. */
export function attempt(action: () => void): boolean {
  try {
    action();
    return true;
  } catch (error) {
    if (codeOf(error)) return false;
    throw error;
  }
}
