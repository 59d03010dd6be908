import { AgUiEncoder } from "../chat/ag-ui.ts";
import { UI_STREAM, UIMessageEncoder } from "../chat/ai-sdk.ts";
import type { Encoder } from "../chat/encoder.ts";
import { type ChatError, type ChatMessage, chatError, runOfId } from "../chat/messages.ts";
import { ChatRefusal, type ChatRequest, type NewMessage } from "../chat/request.ts";
import { sseResponse } from "../chat/sse.ts";
import { updatesOf } from "../chat/thread.ts";
import type { SessionInfo } from "../core/store.ts";
import { type ChatHost, changesOf, POLL_MS, unlessStoreIsAway } from "./follow.ts";
import { PAGE_RUNS, runStartsOf, scanOf } from "./pages.ts";
import { CARD_RECORDS, TranscriptReader } from "./reader.ts";

// A chat's routes, for the library and the server alike. Every stream is read from the store, so any process can serve
// or resume it, and it shows what a reloaded page will.

/** Which of the messages that are read a stream is about. */
type Selection = (messages: ChatMessage[]) => ChatMessage[];

/** Takes a client's new message or answers, and streams what follows. */
export async function postToChat(host: ChatHost, request: ChatRequest): Promise<Response> {
  const { session, message, answers, agUi, has } = request;
  const earlier = await host.find(session);
  if (!earlier && (answers.length > 0 || !message)) {
    if (!agUi || answers.length > 0) throw noSuchChat();
    const encoder = new AgUiEncoder(agUi);
    return sseResponse(only([...encoder.start(), ...encoder.finish()]), { onClose: host.onClose });
  }
  const from = earlier ? await startOfReading(host, earlier, request) : { seq: 1, isNew: true };
  if (earlier && answers.length > 0) await giveAnswers(host, earlier, request, from.seq);
  if (message && from.isNew) {
    if (runOfId(message.id) !== undefined)
      throw new ChatRefusal("bad-request", "A new message's id cannot start with run-.");
    await host.send(session, message);
  } else if (message && earlier) await checkUnchanged(host, earlier, message, from.seq);
  if (earlier && answers.length === 0 && !(message && from.isNew)) await retry(host, earlier, request, from.seq);
  const info = earlier ?? (await host.find(session));
  if (!info) throw noSuchChat();

  const replyOnly = message ? replyTo(message) : answers[0] ? holderOf(answers[0].call) : latest;
  if (!agUi) return stream(host, info, from.seq, new UIMessageEncoder({ has }), replyOnly, replyOnly);
  const sinceKnown: Selection = (messages) => messages.slice(firstKnown(messages, has));
  return stream(host, info, from.seq, new AgUiEncoder(agUi, has), sinceKnown, message ? replyTo(message) : latest);
}

/**
 * For `useChat`'s `resume`. It replays the latest reply even if that has ended, since the client may have missed its end,
 * and any earlier message whose card has changed since the user last wrote.
 */
export async function resumeChat(host: ChatHost, session: string): Promise<Response> {
  const info = await host.find(session);
  if (!info) return new Response(null, { status: 204 });
  const prompted = (await runStartsOf(host.store, info)).findLast(({ followsUp }) => !followsUp) ?? { seq: 1, run: 1 };
  const changes = await scanOf(host.store, info, { types: CARD_RECORDS, afterSeq: prompted.seq });
  const calls = new Set(changes.map(({ facts }) => (facts as { call: string }).call));
  const [oldest] = [...calls].sort((a, b) => Number(a.slice(1)) - Number(b.slice(1)));
  const seq = Math.min(
    prompted.seq,
    (oldest && (await startOfRunWith(host, info, "call.received", oldest))) || Infinity,
  );
  const changed: Selection = (messages) =>
    messages.filter(
      ({ run, parts }) => run >= prompted.run || parts.some((part) => "call" in part && calls.has(part.call)),
    );
  return stream(host, info, seq, new UIMessageEncoder({ replays: true }), changed, latest);
}

function noSuchChat(): ChatRefusal {
  return new ChatRefusal("not-found", "There is no such chat.");
}

/** The first record of the earliest run that the response is about, and whether the session has yet to hear the message. */
async function startOfReading(host: ChatHost, info: SessionInfo, { message, answers, agUi, has }: ChatRequest) {
  const starts = await runStartsOf(host.store, info);
  const startOf = (run: number | undefined) => starts.find((start) => start.run === run)?.seq;
  const heard =
    message &&
    (startOf(runOfId(message.id)) ??
      starts.find(({ messageId }) => messageId === message.id)?.seq ??
      (await startOfRunWith(host, info, "run.steered", message.id)));
  const wanted = [heard, starts.at(-1)?.seq ?? 1];
  for (const { call } of answers) wanted.push(await startOfRunWith(host, info, "call.received", call));
  if (agUi) {
    // An AG-UI client is brought up to date: from its first call without a result, or else its last reply, or a page.
    const firstOfPage = starts.at(-PAGE_RUNS.usual)?.run ?? 1;
    const own = [...has.keys()].filter((id) => runOfId(id) !== undefined);
    const behind = own.find((id) => has.get(id) === 0 && !id.endsWith(".result") && !has.has(`${id}.result`));
    const run = runOfId(behind ?? own.at(-1) ?? "") ?? (message ? Infinity : 1);
    wanted.push(startOf(Math.max(run, firstOfPage)));
  }
  return { seq: Math.min(...wanted.filter((seq) => seq !== undefined)), isNew: heard === undefined };
}

async function startOfRunWith({ store }: ChatHost, info: SessionInfo, type: string, id: string) {
  const records = await scanOf(store, info, { types: [type], mentions: id });
  const record = records.find(({ facts }) => ("call" in facts ? facts.call : "id" in facts && facts.id) === id);
  return record && (await store.lastRecord(info, ["run.started"], record.seq))?.seq;
}

async function messagesFrom({ store, viewer }: ChatHost, info: SessionInfo, seq: number): Promise<ChatMessage[]> {
  const reader = new TranscriptReader(store, info, viewer, seq - 1);
  await reader.read();
  return reader.thread.messages;
}

/** An answer to a question that is no longer open changes nothing, and the stream then says how its call stands. */
async function giveAnswers(host: ChatHost, info: SessionInfo, { answers }: ChatRequest, seq: number): Promise<void> {
  const parts = (await messagesFrom(host, info, seq)).flatMap((message) => message.parts);
  const open = answers.filter(({ call, question }) => {
    const card = parts.find((part) => part.type === "call" && part.call === call);
    if (card?.type !== "call") throw new ChatRefusal("not-found", `This chat has no call ${call}.`);
    return card.question?.id === question;
  });
  if (open.length > 0) await host.answer(info, open);
}

/** A message that the session has heard only gets its reply again. */
async function checkUnchanged(host: ChatHost, info: SessionInfo, message: NewMessage, seq: number): Promise<void> {
  const messages = await messagesFrom(host, info, seq);
  const [part] = messages.find(({ id, role }) => id === message.id && role === "user")?.parts ?? [];
  if (part?.type !== "text" || part.text !== message.text)
    throw new ChatRefusal("conflict", "A message cannot be changed once it is sent. Send a new one.");
}

/** Takes the last reply up again if it broke off. AG-UI has no word for that, so there a failed reply is enough. */
async function retry(host: ChatHost, info: SessionInfo, { retries, agUi, message }: ChatRequest, seq: number) {
  if (!(retries || (agUi && message)) || (await host.activity(info)).isRunning) return;
  const status = (await messagesFrom(host, info, seq)).at(-1)?.status;
  if (retries ? status !== "done" : status === "failed") await host.resume(info);
}

function replyTo({ id }: NewMessage): Selection {
  return (messages) => {
    const at = messages.findIndex((message) => message.id === id);
    const reply = messages.find(({ role }, index) => at >= 0 && index > at && role === "assistant");
    return reply ? [reply] : [];
  };
}

function holderOf(call: string): Selection {
  return (messages) => messages.filter(({ parts }) => parts.some((part) => "call" in part && part.call === call));
}

const latest: Selection = (messages) => messages.slice(-1);

/** Where the client's messages begin among these. */
function firstKnown(messages: ChatMessage[], has: Map<string, number>): number {
  const index = messages.findIndex(({ id }) => has.has(id) || has.has(`${id}.p0`));
  const hasNoneOrOlder = has.size === 0 || [...has.keys()].some((id) => runOfId(id) !== undefined);
  return index >= 0 ? index : hasNoneOrOlder ? 0 : messages.length;
}

async function* only(events: object[]) {
  yield events;
}

/** Streams the `shown` messages until nothing is running. It ends in an error unless the `awaited` one has ended well. */
function stream(
  host: ChatHost,
  info: SessionInfo,
  seq: number,
  encoder: Encoder<object>,
  shown: Selection,
  awaited: Selection,
): Response {
  const closed = new AbortController();
  const signal = AbortSignal.any([host.signal, closed.signal]);
  const reader = new TranscriptReader(host.store, info, host.viewer, seq - 1);
  const { thread } = reader;

  async function look() {
    // Asked first: a run that is over by then is whole in the journal.
    const activity = await host.activity(info);
    await reader.read();
    return activity;
  }

  async function* batches() {
    yield encoder.start();
    let error: ChatError | undefined = chatError("interrupted");
    let known = new Set<ChatMessage>();
    try {
      for await (const _ of changesOf(host, info, POLL_MS.running, signal)) {
        const activity = await look().catch(unlessStoreIsAway);
        if (!activity) continue;
        const selected = new Set(shown(thread.messages));
        const changes = thread.drain().filter(({ message }) => known.has(message));
        const added = [...selected].filter((message) => !known.has(message)).flatMap(updatesOf);
        known = selected;
        yield [...changes, ...added].flatMap((update) => encoder.write(update));
        if (activity.isRunning) continue;
        const [reply] = awaited(thread.messages);
        const isUnfinished = !reply || reply.status === "running";
        error = isUnfinished ? chatError(activity.error ?? "interrupted") : reply.error;
        break;
      }
    } catch (cause) {
      host.report(cause);
    }
    yield encoder.finish(error);
  }
  if (host.onClose) closed.signal.addEventListener("abort", host.onClose);
  const protocol = encoder instanceof UIMessageEncoder && UI_STREAM;
  return sseResponse(batches(), { ...protocol, onClose: () => closed.abort() });
}
