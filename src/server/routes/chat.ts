import * as v from "valibot";
import { ChatRefusal, type NewMessage, readChatRequest } from "../../chat/request.ts";
import { isSessionId } from "../../core/session/hold.ts";
import { isChild } from "../../core/task-ids.ts";
import { viewerOf } from "../../runtime/chat.ts";
import { postToChat, resumeChat } from "../../transcript/chat.ts";
import { messagesOfChat } from "../../transcript/chat-page.ts";
import type { ChatHost } from "../../transcript/follow.ts";
import { readTranscript } from "../../transcript/pages.ts";
import type { ChatRunOptions } from "../api.ts";
import { refusalOf } from "../http/input.ts";
import { type Call, route, sessionOf } from "../http/route.ts";
import { checkContext } from "../identity/service-keys.ts";
import { Refusal, type RefusalCode } from "../refusal.ts";
import { checkStillReads } from "./access.ts";
import { answerAsCaller } from "./approvals.ts";
import { described, digits, jsonObject, text } from "./fields.ts";
import { cancel, RUN_FIELDS, resume, start, steer } from "./runs.ts";

/** A client sends its whole history, tool outputs included, though only the end of it is used. */
const MOST_VALUES = 500_000;
const RECHECK_ACCESS_MS = 2000;
/** A run can end between being found busy and being steered. */
const MOST_TRIES = 3;
/** These refusals name settings, variables or staff. */
const FOR_THE_OPERATOR: RefusalCode[] = ["not-configured", "tenant-stopped"];

const OUTPUTS = {
  outputs: described(
    v.pipe(
      v.picklist(["true", "false"]),
      v.transform((word) => word === "true"),
    ),
    "With false, a card says that its call succeeded, and not what it returned.",
  ),
};
const PAGE = {
  ...OUTPUTS,
  limit: described(digits, "How many runs. Default 50, and at most 200."),
  before: described(digits, "Only runs ahead of this one, as an earlier page gave it."),
};
const { prompt: _prompt, session: _session, attachments: _files, dryRun: _dryRun, ...RUN_OPTIONS } = RUN_FIELDS;

type ChatCall = Call<unknown, { outputs?: boolean }>;

export const chatRoutes = [
  route({
    name: "listMessages",
    method: "GET",
    path: "/sessions/{session}/messages",
    summary: "A session's transcript, as its end user may see it. The latest runs, oldest first",
    query: v.strictObject(PAGE),
    returns: "Transcript",
    async handle(call) {
      const { outputs, ...page } = call.query;
      return readTranscript(call.store, await sessionOf(call), viewerOf(call.principal, outputs), page);
    },
  }),
  route({
    name: "chat",
    method: "POST",
    path: "/chat",
    summary: "Take the newest message or answer from what useChat or an AG-UI client posts, and stream the reply",
    roles: ["member"],
    query: v.strictObject(OUTPUTS),
    body: jsonObject,
    mostValues: MOST_VALUES,
    returns: "text/*",
    handle: (call) => respond(call, {}, (host) => postToChat(host, readChatRequest(call.body))),
  }),
  route({
    name: "chatWithOptions",
    method: "POST",
    path: "/runs/chat",
    summary: "The same for an application's proxy, which puts the client's body in chat, beside options for the run",
    roles: ["member"],
    query: v.strictObject(OUTPUTS),
    body: v.strictObject({ chat: jsonObject, ...RUN_OPTIONS }),
    mostValues: MOST_VALUES,
    returns: "text/*",
    handle(call) {
      const { chat, ...options } = call.body;
      checkContext(call.caller, options.context);
      return respond(call, options, (host) => postToChat(host, readChatRequest(chat)));
    },
  }),
  route({
    name: "resumeChat",
    method: "GET",
    path: "/chat/{session}/stream",
    summary: "For useChat's resume: the latest reply from its start, and earlier ones whose cards have changed",
    query: v.strictObject(OUTPUTS),
    returns: "text/*",
    handle: (call) => respond(call, {}, (host) => resumeChat(host, call.params.session ?? "")),
  }),
  route({
    name: "listChatMessages",
    method: "GET",
    path: "/chat/{session}/messages",
    summary: "A chat's messages in a client's own format, as { messages, before, cursor, open }",
    query: v.strictObject({
      ...PAGE,
      format: v.optional(v.picklist(["ai-sdk", "ag-ui"])),
      after: described(text(40), "Waits up to 25 s for a change since this cursor, and gives 204 if there is none."),
    }),
    returns: "application/*",
    handle: (call) => respond(call, {}, (host) => messagesOfChat(host, call.params.session ?? "", call.query)),
  }),
  route({
    name: "cancelChat",
    method: "POST",
    path: "/chat/{session}/cancel",
    summary: "Stop the reply that is being written, if there is one",
    roles: ["member"],
    returns: "Ok",
    status: 202,
    async handle(call) {
      const entry = await call.control.runQueue.status(await sessionOf(call, undefined, "write"));
      if (entry?.state === "active") await cancel(call).catch(unless("conflict"));
      return { ok: true } as const;
    },
  }),
];

function unless(code: RefusalCode) {
  return (error: unknown) => (refusalOf(error).code === code ? undefined : Promise.reject(error));
}

/** The request counts as one of the tenant's streams until its response has ended. */
async function respond(call: ChatCall, options: ChatRunOptions, work: (host: ChatHost) => Promise<Response>) {
  const release = once(call.openStream());
  const { signal } = call;
  try {
    const response = await work({ ...hostFor(call, options), signal, onClose: release });
    if (response.headers.get("content-type") !== "text/event-stream" || signal.aborted) release();
    else signal.addEventListener("abort", release, { once: true });
    return response;
  } catch (error) {
    release();
    if (error instanceof ChatRefusal) throw new Refusal(error.code, error.message);
    const { code, message } = refusalOf(error);
    if (!FOR_THE_OPERATOR.includes(code)) throw error;
    call.log("warn", "A chat was refused.", { tenant: call.tenant.name, code, cause: message });
    throw new Refusal(code, "The assistant is not available.");
  }
}

function once(action: () => void): () => void {
  const waiting = [action];
  return () => waiting.pop()?.();
}

function hostFor(call: ChatCall, options: ChatRunOptions): Omit<ChatHost, "signal"> {
  const { store, control, pubsub, principal, query } = call;
  /** The same caller's request to another route, whose checks then all apply. */
  const to = <Body>(params: Call["params"], body: Body) => ({ ...call, params, body, query: undefined });
  let checkedAt = Date.now();

  async function send(session: string, { id, text: prompt, attachments }: NewMessage): Promise<void> {
    for (let tries = 1; tries <= MOST_TRIES; tries++) {
      const body = { ...options, session, prompt, attachments };
      if (await start(to({}, body), id).catch(unless("session-busy"))) return;
      const key = { tenant: call.tenant.name, session };
      if ((await control.runQueue.find(key))?.spec.input?.messageId === id) return;
      if (attachments.length > 0) throw new Refusal("session-busy", "Send files once the reply has ended.");
      if (await steer(to({ session }, { text: prompt }), id).catch(unless("conflict"))) return;
    }
    throw new Refusal("session-busy", "The chat is busy. Try again shortly.", 1);
  }

  return {
    ...{ store, send, viewer: viewerOf(principal, query.outputs) },
    find: async (session) =>
      isSessionId(session) && !isChild(session) ? sessionOf(call, session).catch(unless("not-found")) : undefined,
    async answer({ session }, answers) {
      for (const { call: id, ...answer } of answers)
        await answerAsCaller(to({ session, call: id }, undefined), answer).catch(unless("not-waiting"));
    },
    async resume({ session }) {
      const { secrets, context } = options;
      await resume(to({ session }, { secrets, context })).catch(unless("conflict")).catch(unless("session-busy"));
    },
    async activity(info) {
      if (Date.now() - checkedAt > RECHECK_ACCESS_MS) {
        checkedAt = Date.now();
        await checkStillReads(call, info);
      }
      const entry = await control.runQueue.status(info);
      return { isRunning: entry?.state === "active", error: entry?.error?.code };
    },
    subscribe: (key, listener) => pubsub.subscribe(key, listener),
    report(error) {
      if (refusalOf(error).code === "internal")
        call.log("error", "A chat's stream broke.", { cause: (error as Error).stack });
    },
  };
}
