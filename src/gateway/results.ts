import { type CallToolResult, specTypeSchemas } from "@modelcontextprotocol/server";
import { asText } from "../core/executor/output.ts";
import { readArtifact } from "../core/executor/tool-context.ts";
import type { Call } from "../core/journal/call.ts";
import { isObject, parseObject } from "../core/json.ts";
import type { Approval } from "../core/policy.ts";
import { sessionCallResult } from "../core/session/call-result.ts";
import type { JobInfo } from "../core/session/job-info.ts";
import type { OutsideContext } from "../core/session/outside-calls.ts";
import { gatewayWords } from "../core/wording/gateway.ts";

/** A call as it stands, for an MCP client. */
export interface Reply {
  call: string;
  key?: string;
  result: CallToolResult;
  /** Present while it waits. */
  approval?: Approval;
  /** Present while its job runs. */
  job?: JobInfo;
}

const text = (words: string) => ({ type: "text" as const, text: words });

export function errorResult(words: string): CallToolResult {
  return { content: [text(words)], isError: true };
}

export function withNote(result: CallToolResult, note: string): CallToolResult {
  return { ...result, content: [...result.content, text(note)] };
}

export async function replyOf(context: OutsideContext, call: Call): Promise<Reply> {
  const found = await sessionCallResult(context, call);
  const _meta = { "legato/session": context.lease.session, "legato/call": call.id, "legato/outcome": found.outcome };
  const named = { call: call.id, key: call.key };
  if (found.outcome === "pending") {
    const { approval } = found;
    return { ...named, approval, result: { ...errorResult(gatewayWords.pending(approval)), _meta } };
  }
  if (found.outcome === "running")
    return { ...named, job: found.job, result: { ...errorResult(gatewayWords.jobRuns(found.output)), _meta } };
  // Legato's own tools were written for a model that reads a bounded result, and `read_artifact` for the rest.
  const { artifact, observation = "" } = call.settlement ?? {};
  const source = context.tools.get(call.tool)?.source;
  const isBounded = artifact && found.outcome !== "unknown" && (source === "local" || source === "openapi");
  const words = isBounded ? observation : asText(found.output);
  if (found.outcome !== "ok") return { ...named, result: { ...errorResult(words), _meta } };

  const images = (found.images ?? []).map(({ data, mediaType: mimeType }) => ({
    type: "image" as const,
    data,
    mimeType,
  }));
  const result = (await storedResult(context, call)) ?? {
    content: [...(words === "" && images.length > 0 ? [] : [text(words)]), ...images],
    ...(isObject(found.output) && { structuredContent: found.output }),
  };
  return { ...named, result: { ...(found.undone ? withNote(result, gatewayWords.undone) : result), _meta } };
}

/** What the tool itself gave for MCP clients. If that is not valid, the call has still taken effect. */
async function storedResult(context: OutsideContext, { settlement }: Call): Promise<CallToolResult | undefined> {
  const stored = settlement?.mcp && parseObject((await readArtifact(context, settlement.mcp)) ?? "");
  if (!stored) return undefined;
  const { issues } = await specTypeSchemas.CallToolResult["~standard"].validate(stored);
  return issues
    ? undefined
    : ({ content: stored.content, structuredContent: stored.structuredContent } as CallToolResult);
}
