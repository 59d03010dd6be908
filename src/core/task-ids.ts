export const TASK = "task";

// A sub-agent's session is named after the call that runs it, as in `a1b2c3~c4`. No other session's id holds a tilde.

export function childOf(session: string, call: string): string {
  return `${session}~${call}`;
}

export function isChild(session: string): boolean {
  return session.includes("~");
}

/** The session at the top of the tree, which is the one that a user continues, resumes and rolls back. */
export function rootOf(session: string): string {
  return session.split("~", 1)[0] ?? session;
}

/** The session and the call that run this one. */
export function parentOf(session: string): { session: string; call: string } | undefined {
  const at = session.lastIndexOf("~");
  return at < 0 ? undefined : { session: session.slice(0, at), call: session.slice(at + 1) };
}

export function isInTreeOf(top: string, session: string): boolean {
  return session === top || session.startsWith(`${top}~`);
}
