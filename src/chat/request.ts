import { isObject } from "../core/json.ts";
import type { AgUiRun } from "./ag-ui.ts";

// A client sends its whole history with each request, and anyone can edit that. Only the newest message or answer is
// taken from it. The rest says no more than what the client need not be sent again.

/** An id is kept as a fact, which cannot be erased, so it has no room for prose. */
export const MESSAGE_ID = /^[\w.:-]{1,64}$/;
const APPROVAL_ID = /^(c\d{1,9})\.(\w{1,64})$/;
const LONGEST_MESSAGE_CHARS = 100_000;
const LONGEST_NOTE_CHARS = 10_000;
const LARGEST_BODY_BYTES = 8 * 1024 * 1024;
const MOST_FILES = 50;
const MOST_ANSWERS = 100;
const STATUSES: Record<ChatRefusal["code"], number> = {
  ...{ "bad-request": 400, forbidden: 403, "not-found": 404 },
  ...{ conflict: 409, "session-busy": 409, "too-large": 413 },
};

type Fields = Record<string, unknown>;

export interface ChatRequest {
  /** `useChat`'s `id`, or AG-UI's `threadId`. */
  session: string;
  /** The last message, if a user wrote it. */
  message?: NewMessage;
  answers: ChatAnswer[];
  /** `useChat`'s `regenerate` made the request. */
  retries: boolean;
  /** Present if the client speaks AG-UI. */
  agUi?: AgUiRun;
  /** The length of each text that the client has, by its id. */
  has: Map<string, number>;
}

export interface NewMessage {
  id: string;
  text: string;
  /** `data` is base64. */
  attachments: { name: string; data: string }[];
}

export interface ChatAnswer {
  call: string;
  question: string;
  decision: "allow" | "deny";
  note?: string;
}

/** A request that is turned down. Its message is fit for an end user. */
export class ChatRefusal extends Error {
  override readonly name = "ChatRefusal";

  constructor(
    readonly code: "bad-request" | "forbidden" | "not-found" | "conflict" | "session-busy" | "too-large",
    message: string,
  ) {
    super(message);
  }

  toResponse(): Response {
    const { code, message } = this;
    return Response.json({ error: { code, message } }, { status: STATUSES[code] });
  }
}

const bad = (message: string) => new ChatRefusal("bad-request", message);
const objectsIn = (list: unknown): Fields[] => (Array.isArray(list) ? list.filter(isObject) : []);

/** The JSON that a browser has posted. Throws a `ChatRefusal` as soon as it is past the limit. */
export async function readChatBody({ headers, body }: Request): Promise<unknown> {
  // Another site's form can post text with the user's cookies, but not JSON.
  if (!/^application\/json\b/i.test(headers.get("content-type") ?? ""))
    throw bad("The body must be sent as application/json.");
  let size = 0;
  const bounded = new TransformStream<Uint8Array, Uint8Array>({
    transform(chunk, controller) {
      size += chunk.length;
      controller.enqueue(chunk);
      if (size > LARGEST_BODY_BYTES) controller.error(new RangeError());
    },
  });
  return new Response(body?.pipeThrough(bounded)).json().catch(() => {
    throw size > LARGEST_BODY_BYTES
      ? new ChatRefusal("too-large", "The body is over the limit of 8 MB.")
      : bad("The body is not JSON.");
  });
}

/** Reads the JSON body that `useChat` or an AG-UI client posts. Throws a `ChatRefusal` if it is neither's. */
export function readChatRequest(body: unknown): ChatRequest {
  if (!isObject(body) || !Array.isArray(body.messages))
    throw bad("The body must be a JSON object with messages, as useChat and AG-UI clients send.");
  const request = "threadId" in body ? fromAgUi(body) : fromUseChat(body);
  if (request.answers.length > MOST_ANSWERS) throw bad(`A request may hold ${MOST_ANSWERS} answers.`);
  return request;
}

function fromUseChat({ id: session, messages: list, messageId, trigger }: Fields): ChatRequest {
  if (typeof session !== "string") throw bad("id must be the chat's id.");
  const messages = objectsIn(list);
  const last = messages.findLast(({ id }) => id === messageId) ?? messages.at(-1);
  const parts = objectsIn(last?.parts);
  const request = { session, retries: trigger === "regenerate-message", answers: [], has: new Map() };
  if (last?.role === "user") {
    const files = parts.filter(({ type }) => type === "file").map(({ filename, url }) => fileOf(filename, dataIn(url)));
    return { ...request, message: messageOf(last.id, parts, files) };
  }
  const answers = parts
    .filter(({ state }) => state === "approval-responded")
    .map(({ approval }) => (isObject(approval) ? answerOf(approval.id, approval) : answerOf("", {})));
  if (answers.length === 0 && request.retries) return request;
  if (answers.length === 0) throw bad("The last message must be the user's, or hold an answer to an approval.");
  const shown = parts.filter(({ type }) => type === "text" || String(type).startsWith("tool-"));
  const has = new Map(shown.map(({ text }, index) => [`${last?.id}.p${index}`, lengthOf(text)]));
  return { ...request, answers, has };
}

function fromAgUi({ threadId, runId, messages: list, resume }: Fields): ChatRequest {
  if (typeof threadId !== "string" || typeof runId !== "string") throw bad("threadId and runId must be text.");
  const messages = objectsIn(list);
  const answers = objectsIn(resume).map(({ interruptId, status, payload }) =>
    answerOf(interruptId, status === "cancelled" ? { approved: false } : isObject(payload) ? payload : {}),
  );
  const has = new Map(messages.map(({ id, content }) => [String(id), lengthOf(content)]));
  const request = { session: threadId, agUi: { threadId, runId }, retries: false, answers, has };
  const last = messages.at(-1);
  if (last?.role !== "user") return request;
  const parts = typeof last.content === "string" ? [{ type: "text", text: last.content }] : objectsIn(last.content);
  const files = parts
    .filter(({ type }) => type !== "text")
    .map(({ source }) => fileOf(undefined, isObject(source) && source.type === "data" ? source.value : undefined));
  return { ...request, message: messageOf(last.id, parts, files) };
}

function lengthOf(text: unknown): number {
  return typeof text === "string" ? text.length : 0;
}

function messageOf(id: unknown, parts: Fields[], attachments: NewMessage["attachments"]): NewMessage {
  if (typeof id !== "string" || !MESSAGE_ID.test(id))
    throw bad("A message needs an id of up to 64 letters, digits and _ . : -.");
  const text = parts.flatMap((part) => (part.type === "text" && typeof part.text === "string" ? part.text : []));
  const message = { id, text: text.join("\n"), attachments };
  if (message.text.trim() === "") throw bad("The message has no text.");
  if (message.text.length > LONGEST_MESSAGE_CHARS)
    throw new ChatRefusal("too-large", `A message may have ${LONGEST_MESSAGE_CHARS} characters.`);
  if (attachments.length > MOST_FILES) throw bad(`A message may have ${MOST_FILES} files.`);
  return message;
}

function dataIn(url: unknown): string | undefined {
  const start = typeof url === "string" ? /^data:[^,]{0,200};base64,/.exec(url) : null;
  return start?.input.slice(start[0].length);
}

/** A file is never fetched from an address, which could be one that only the server can reach. */
function fileOf(name: unknown, data: unknown): NewMessage["attachments"][number] {
  if (typeof data !== "string" || !/^[A-Za-z0-9+/]*={0,2}$/.test(data))
    throw bad("A file must be sent in the message itself, in base64.");
  return { name: typeof name === "string" && name !== "" ? name.slice(0, 300) : "attachment", data };
}

function answerOf(id: unknown, { approved, reason }: Fields): ChatAnswer {
  const [, call, question] = APPROVAL_ID.exec(String(id)) ?? [];
  if (!call || !question) throw bad("An answer must have the id of the approval that was requested.");
  if (typeof approved !== "boolean") throw bad("An answer needs approved: true or false.");
  if (lengthOf(reason) > LONGEST_NOTE_CHARS) throw bad(`A reason may have ${LONGEST_NOTE_CHARS} characters.`);
  return { call, question, decision: approved ? "allow" : "deny", ...(typeof reason === "string" && { note: reason }) };
}
