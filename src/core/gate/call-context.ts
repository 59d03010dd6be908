import type { SessionContext } from "../context.ts";
import type { CallState } from "../journal/entities.ts";
import { oneLine } from "../text.ts";
import type { SessionView, ToolContext } from "../tool.ts";
import { asText } from "./observation.ts";

export function toolContext(session: SessionContext, call: string, signal: AbortSignal): ToolContext {
  return {
    signal,
    idempotencyKey: `${session.identity}-${call}`,
    session: session.lease.session,
    call,
    principal: session.principal,
    context: session.hostContext,
    env: session.forTools?.env ?? {},
    secrets: session.forTools?.secrets ?? {},
    workspace: session.workspace?.root,
    progress: (message) =>
      session.emit({ type: "call.running", call, message: oneLine(session.secrets.mask(String(message)), 200) }),
  };
}

export function sessionView({ journal, store, lease }: SessionContext, asker?: CallState): SessionView {
  const blob = async (hash: string) => {
    await journal.commit();
    return store.readBlob(lease.tenant, hash);
  };
  return {
    knowledge(path) {
      const known = journal.state.files.get(path);
      // A pending call was written with the file in view, however many epochs have passed since.
      return known && asker?.pending ? { ...known, whole: true } : known;
    },
    blob,
    async artifact(call) {
      const { settlement, args = {} } = journal.state.calls.get(call) ?? {};
      // Compaction leaves references to short outputs too, and to the bodies of calls that had none.
      if (!settlement?.artifact)
        return (
          settlement &&
          (settlement.observation ||
            Object.entries(args)
              .map(([name, value]) => `${name}: ${asText(value)}`)
              .join("\n"))
        );
      const bytes = await blob(settlement.artifact);
      return bytes && new TextDecoder("utf-8", { ignoreBOM: true }).decode(bytes);
    },
  };
}
