import { expect } from "vitest";
import { z } from "zod";
import { findSession } from "../../src/core/session/hold.ts";
import type { Store } from "../../src/core/store.ts";
import { defineTool, type JobDefinition, type JobStatus, type ToolContext } from "../../src/index.ts";
import { replay } from "../../src/replay/index.ts";
import { recordingOf } from "../../src/replay/recording.ts";
import type { RecordedRequest } from "../../src/testing/index.ts";
import { harness } from "../support/harness.ts";

export const PATIENCE_MS = 30_000;
export const START = '<act:export_orders month="May"/>';
export const CALLBACKS = { url: "http://127.0.0.1:1/hooks", secret: "a-signing-secret-of-32-characters!" };

/** A stand-in for another system, and the tool that starts its exports. */
export function exporter(job: JobDefinition<{ id: string }> = {}, traits: object = {}) {
  const service = {
    status: { status: "running" } as JobStatus | Error,
    started: [] as string[],
    polls: [] as ToolContext[],
    cancels: 0,
    urls: [] as string[],
    undone: [] as unknown[],
  };
  const tool = defineTool({
    name: "export_orders",
    description: "Export a month's orders.",
    inputSchema: z.object({ month: z.string() }),
    risk: "write",
    execute(_input, context) {
      if (job.onCallback) service.urls.push(context.callbackUrl());
      service.started.push(context.idempotencyKey);
      return { job: { id: "handle-4711" }, message: "Queued." };
    },
    undo: (_input, _context, output) => void service.undone.push(output),
    job: {
      pollEveryMs: 10,
      poll(handle, context) {
        expect(handle.id).toBe("handle-4711");
        service.polls.push(context);
        if (service.status instanceof Error) throw service.status;
        return service.status;
      },
      ...job,
    },
    ...traits,
  });
  return { service, tool, finish: (output: unknown = "4,000 rows") => (service.status = { status: "done", output }) };
}

export const ALLOW = {
  rules: [{ id: "exports", tool: "export_orders", decision: "allow" as const }],
  mode: "edit" as const,
};

/** A runtime with the export tool, and a scripted model. */
export async function withJobs(
  replies: Parameters<typeof harness>[0],
  {
    job,
    traits,
    ...setup
  }: Parameters<typeof harness>[1] & { job?: JobDefinition<{ id: string }>; traits?: object } = {},
) {
  const made = exporter(job, traits);
  const app = await harness(replies, {
    flow: "text",
    policy: ALLOW,
    callbacks: CALLBACKS,
    ...setup,
    tools: [made.tool, ...(setup.tools ?? [])],
  });
  const store = app.store as unknown as Store;
  const key = (session: string) => ({ tenant: "default", session });
  return {
    ...app,
    ...made,
    records: (session: string) => store.read(key(session)),
    seq: async (session: string) => (await findSession(store, key(session))).seq,
    post: async (url: string, body: unknown, method = "POST") =>
      (await app.runtime.jobs.receive(new Request(url, { method, body: JSON.stringify(body) }))).response.status,
    /** How many times the last request's whole history holds this text. */
    heard: (text: string) => timesIn(app.provider.requests.at(-1), text),
    async expectReplays(session: string) {
      expect((await replay(await recordingOf(store, key(session)))).divergence).toBeUndefined();
    },
  };
}

export function timesIn(request: RecordedRequest | undefined, text: string): number {
  return JSON.stringify(request?.body).split(text).length - 1;
}
