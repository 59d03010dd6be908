import { useChat } from "@ai-sdk/react";
import { getToolName, isToolUIPart } from "ai";
import { watchChat } from "legato-runtime/chat";
import { useEffect } from "react";
import { createRoot } from "react-dom/client";

const STATUSES = { running: "Working…", waiting: "Waiting for approval", approved: "Approved", ok: "Done" };

function Card({ part }) {
  return (
    <p className="card" role="status">
      <b>{getToolName(part).replaceAll("_", " ")}</b> {part.input.order}{" "}
      <i>{STATUSES[part.toolMetadata.status] ?? part.errorText ?? "Declined"}</i>
    </p>
  );
}

function Support({ id, earlier }) {
  const { messages, setMessages, sendMessage, regenerate, status } = useChat({ id, messages: earlier, resume: true });
  const isIdle = status === "ready" || status === "error";
  // Between replies, a refund's outcome can arrive at any time.
  useEffect(() => (isIdle ? watchChat(`/api/chat/${id}`, setMessages) : undefined), [id, isIdle, setMessages]);

  const show = (part, key) => (isToolUIPart(part) ? <Card key={key} part={part} /> : <p key={key}>{part.text}</p>);
  return (
    <>
      {messages.map((message) => (
        <article key={message.id} className={message.role}>
          {message.parts.map(show)}
        </article>
      ))}
      {status === "error" && (
        <p role="alert">
          Something went wrong.{" "}
          <button type="button" onClick={() => regenerate()}>
            Try again
          </button>
        </p>
      )}
      <form action={(form) => void sendMessage({ text: form.get("text") })}>
        <input name="text" aria-label="Message" autoComplete="off" required />
        <button type="submit" disabled={!isIdle}>
          Send
        </button>
      </form>
    </>
  );
}

const id = new URLSearchParams(location.search).get("chat");
if (id) {
  // If Legato is restarting, watchChat brings the messages once it is back.
  const response = await fetch(`/api/chat/${encodeURIComponent(id)}/messages`);
  const { messages } = response.ok ? await response.json() : { messages: [] };
  if (response.status !== 401)
    createRoot(document.querySelector("main")).render(<Support id={id} earlier={messages} />);
}
