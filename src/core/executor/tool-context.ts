import { ToolError } from "../errors.ts";
import type { Call } from "../journal/call.ts";
import type { Policy } from "../policy.ts";
import type { SessionKey } from "../store.ts";
import { oneLine } from "../text.ts";
import type { SessionView, ToolContext } from "../tool.ts";
import { jobWords } from "../wording/jobs.ts";
import type { SessionContext } from "./context.ts";
import { maskText } from "./masking.ts";
import { asText } from "./output.ts";

const RECENT_CALLS = 100;

/** What it takes to run a tool's code. The session need not be held. */
export type ToolSession = { lease: SessionKey } & Pick<
  SessionContext,
  "identity" | "clock" | "principal" | "forTools" | "workspace" | "secrets" | "callbacks" | "signal" | "emit"
> & { policy?: Pick<Policy, "hostAccess"> };

export function toolContext(session: ToolSession, call: string, signal: AbortSignal): ToolContext {
  return {
    signal,
    idempotencyKey: `${session.identity}-${call}`,
    session: session.lease.session,
    call,
    principal: session.principal,
    ...session.forTools,
    workspace: session.workspace?.root,
    progress(text, amount) {
      const message = oneLine(session.secrets.mask(String(text)), 200);
      const numbers = amount && Number.isFinite(amount.progress) && { progress: amount.progress, total: amount.total };
      session.emit({ type: "call.running", call, message, ...numbers });
    },
    hostAccess: (host, port) => session.policy?.hostAccess?.(host, port, session.principal) ?? "unlisted",
    callbackUrl() {
      const { callbacks, lease, identity } = session;
      if (!callbacks) throw new ToolError(jobWords.noCallbackUrl("Give createRuntime callbacks: { url, secret }."));
      return callbacks.urlFor({ tenant: lease.tenant, session: lease.session, identity, call });
    },
  };
}

export function sessionView(session: SessionContext, asker: Pick<Call, "origin"> & { id?: string }): SessionView {
  return {
    knowledge: (path) => session.knowledgeOf(asker, path),
    blob: (hash) => readBlob(session, hash),
    showTail(text) {
      const tail = maskText(session, text);
      if (asker.id) session.emit({ type: "call.output", call: asker.id, tail });
    },
    wasAllowed(path) {
      const decision = session.calls.all.get(asker.id ?? "")?.decision;
      return decision?.decision === "allow" && decision.paths.includes(path);
    },
    wasShown(text) {
      const { all } = session.calls;
      const recent = Array.from({ length: RECENT_CALLS }, (_, back) => all.get(`c${all.size - back}`)?.settlement);
      return recent.some((settlement) => settlement?.blocks && settlement.observation.includes(text));
    },
    async artifact(call) {
      const { settlement, args = {} } = session.calls.all.get(call) ?? {};
      // Compaction leaves references to short outputs too, and to the bodies of calls that had none.
      if (!settlement?.artifact)
        return (
          settlement &&
          (settlement.observation ||
            Object.entries(args)
              .map(([name, value]) => `${name}: ${asText(value)}`)
              .join("\n"))
        );
      return readArtifact(session, settlement.artifact);
    },
  };
}

export async function readArtifact(session: SessionContext, hash: string): Promise<string | undefined> {
  const bytes = await readBlob(session, hash);
  return bytes && new TextDecoder("utf-8", { ignoreBOM: true }).decode(bytes);
}

async function readBlob({ journal, store, lease }: SessionContext, hash: string): Promise<Uint8Array | undefined> {
  await journal.commit();
  return store.readBlob(lease.tenant, hash);
}
