import type { SessionContext } from "../context.ts";
import { oneLine } from "../text.ts";
import type { SessionView, ToolContext } from "../tool.ts";

export function toolContext(session: SessionContext, call: string, signal: AbortSignal): ToolContext {
  return {
    signal,
    idempotencyKey: `${session.identity}-${call}`,
    session: session.lease.session,
    call,
    principal: session.principal,
    context: session.hostContext,
    workspace: session.workspace?.root,
    progress: (message) =>
      session.emit({ type: "call.running", call, message: session.secrets.mask(oneLine(String(message), 200)) }),
  };
}

export function sessionView({ journal, store, lease }: SessionContext): SessionView {
  const blob = async (hash: string) => {
    await journal.commit();
    return store.readBlob(lease.tenant, hash);
  };
  return {
    knowledge: (path) => journal.state.files.get(path),
    blob,
    async artifact(call) {
      const hash = journal.state.calls.get(call)?.settlement?.artifact;
      const bytes = hash === undefined ? undefined : await blob(hash);
      return bytes && new TextDecoder("utf-8", { ignoreBOM: true }).decode(bytes);
    },
  };
}
