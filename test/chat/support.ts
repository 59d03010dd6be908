import { join } from "node:path";
import { HttpAgent } from "@ag-ui/client";
import { Chat } from "@ai-sdk/react";
import { serve } from "@hono/node-server";
import { DefaultChatTransport, lastAssistantMessageIsCompleteWithApprovalResponses, validateUIMessages } from "ai";
import { expect, onTestFinished } from "vitest";
import { createClient } from "../../src/client/index.ts";
import type { ScriptedProviderOptions } from "../../src/testing/index.ts";
import { serverHarness } from "../server/support.ts";
import { harness, temporaryFolder } from "../support/harness.ts";
import tools from "./shop.mjs";

type Host = "library" | "server" | "proxy";

const RULES = [
  { id: "refunds", tool: "refund", decision: "ask", approverRole: "finance", reason: "Finance checks for fraud." },
  { id: "confirm", tool: "cancel", decision: "ask", approverRole: "self", reason: "Cancel this order?" },
  { id: "never", tool: "erase", when: "args.order > 0", decision: "deny", reason: "Legal hold 4411." },
  { id: "cards", tool: "charge", decision: "allow", redact: ["card"] },
  { id: "shipping", tool: ["ship", "export"], decision: "allow" },
];

export const call = (name: string, order = 7, more = {}) => ({ call: name, args: { order, ...more } });

/** Serves `fetch` on loopback until the test ends. */
export async function listen(fetch: (request: Request) => Response | Promise<Response>): Promise<string> {
  const server = serve({ fetch, hostname: "127.0.0.1", port: 0, overrideGlobalObjects: false });
  await new Promise((resolve) => server.once("listening", resolve));
  onTestFinished(() => void server.close().closeAllConnections());
  return `http://127.0.0.1:${server.address().port}`;
}

/** A shop's agent behind one of the three ways to serve a chat, with the real clients to talk to it. */
export async function shop(host: Host, replies: ScriptedProviderOptions["replies"], options = {}) {
  const folder = temporaryFolder({ log: "" });
  const env = { SHOP_LOG: folder.path("log") };
  const served =
    host === "library" ? await inLibrary(replies, env, options) : await onServer(host, replies, env, options);
  const { api, headersOf } = served;

  const ask = async (user: string, path: string, body?: unknown) =>
    fetch(`${api}${path}`, {
      method: body === undefined ? "GET" : "POST",
      headers: { ...(await headersOf(user)), "content-type": "application/json" },
      body: typeof body === "string" ? body : JSON.stringify(body),
    });
  const page = async (user = "ada", id = "chat-1", query = "") => (await ask(user, `/${id}/messages${query}`)).json();
  return {
    ...served,
    ask,
    page,
    effects: () => folder.read("log").split("\n").slice(0, -1),
    finishExport: () => folder.put("log", "exported"),
    /** What `useChat` runs, without React. */
    async chat(user = "ada", more = {}) {
      const transport = new DefaultChatTransport({ api, headers: await headersOf(user) });
      const sendAutomaticallyWhen = lastAssistantMessageIsCompleteWithApprovalResponses;
      return new Chat({ id: "chat-1", transport, sendAutomaticallyWhen, ...more });
    },
    agent: async (user = "ada", more = {}) =>
      new HttpAgent({ url: api, threadId: "chat-1", headers: await headersOf(user), ...more }),
    /** A reloaded page has valid messages, and they are the ones that the streams built. */
    async expectReloadToMatch(chat) {
      const { messages } = await page();
      await validateUIMessages({ messages });
      expect(comparable(chat.messages)).toEqual(comparable(messages));
    },
  };
}

async function inLibrary(replies, env, options) {
  const h = await harness(replies, { workspace: undefined, tools, env, policy: { approvals: "park", rules: RULES } });
  const errors = [];
  const url = await listen((request) => {
    const principal = { user: request.headers.get("x-user") };
    return h.runtime.chat(request, { principal, onError: (error) => errors.push(error), ...options });
  });
  return {
    ...{ api: `${url}/api/chat`, provider: h.provider, library: h, errors },
    headersOf: async (user: string) => ({ "x-user": user }),
    transcript: (user: string, query = {}) => h.runtime.messages("chat-1", { principal: { user }, ...query }),
    async finance(decision: "allow" | "deny", id = "c1") {
      const principal = { user: "fay", roles: ["finance"] };
      await h.runtime.approvals[decision === "allow" ? "approve" : "deny"]("chat-1", id, { principal });
      await h.runtime.resume("chat-1", { context: options.context }).result;
    },
  };
}

async function onServer(host, replies, env, options) {
  const settings = {
    mode: "ask",
    workspaces: false,
    env,
    rules: RULES,
    tools: [join(import.meta.dirname, "shop.mjs")],
  };
  const server = await serverHarness(replies, { settings });
  const { key } = await server.admin.createKey({ user: "shop", roles: ["member"], service: true });
  const actingFor = (user: string) => createClient({ url: server.url, key, user });
  const fay = await server.clientOf("fay", ["finance"]);
  const proxy = () => listen((request) => actingFor(request.headers.get("x-user")).chat(request, options));
  return {
    ...{ server, provider: server.provider },
    api: host === "proxy" ? `${await proxy()}/api/chat` : `${server.url}/v1/chat`,
    headersOf: async (user: string) =>
      host === "proxy"
        ? { "x-user": user }
        : { authorization: `Bearer ${(await server.clientOf(user, ["member"])).key}` },
    transcript: (user: string, query = {}) => actingFor(user).messages("chat-1", query),
    finance: (decision: "allow" | "deny", id = "c1") => fay.decide("chat-1", id, { decision }),
  };
}

/** Without what only the client adds: its own answer to an approval, and the state of what the user typed. */
function comparable(messages) {
  return JSON.parse(JSON.stringify(messages)).map(({ id, role, parts, metadata }) => ({
    ...{ id, role, metadata: role === "user" ? undefined : metadata },
    parts: parts.map(({ approval, state, ...part }) => ({
      ...part,
      ...(role === "assistant" && { state }),
      ...(state === "approval-requested" && { approval }),
    })),
  }));
}

/** One line for each UI message, with a card as `[tool status]`. */
export function linesOf({ messages }): string[] {
  const shown = (part) => part.text ?? `[${part.type.replace("tool-", "")} ${part.toolMetadata.status}]`;
  return messages.map(({ role, parts }) => `${role}: ${parts.map(shown).join(" | ")}`);
}

export const userSays = (id: string, text: string) => ({ id, role: "user", parts: [{ type: "text", text }] });
