import { expect, it } from "vitest";
import { toUIMessages } from "../../src/chat/index.ts";
import { createRuntime } from "../../src/index.ts";
import { eventually, gate } from "../server/support.ts";
import { harness, untilHangUp, write } from "../support/harness.ts";
import { call, linesOf, listen, shop } from "./support.ts";

const shown = ({ messages }) => linesOf({ messages: toUIMessages(messages) });

it("puts inline calls between their prose, and leaves out what the model claimed behind a failure", async () => {
  const h = await harness([
    `First.\n${write("a.txt", "a\n")}\nSecond.\n${write("../b.txt", "b\n")}Both saved.`,
    "One failed.",
  ]);
  const { session } = await h.run("Write two.");
  expect(shown(await h.runtime.messages(session))).toEqual([
    "user: Write two.",
    expect.stringMatching(
      /^assistant: First. \| \[write_file ok\] \| Second. \| \[write_file (denied|invalid)\] \| One failed.$/,
    ),
  ]);
});

it("is whole after a compaction", async () => {
  const long = "Words. ".repeat(2000).trim();
  const h = await harness((_request, index) => (index < 3 ? long : "Short."), { workspace: undefined });
  for (const prompt of ["One.", "Two.", "Three."]) await h.run(prompt, { session: "s" });
  expect(await h.runtime.compact("s")).toBeDefined();
  await h.run("Four.", { session: "s" });
  const texts = (await h.runtime.messages("s")).messages.map(({ parts }) => parts[0].text);
  expect(texts).toEqual(["One.", long, "Two.", long, "Three.", long, "Four.", "Short."]);
});

it.each(["library", "server"] as const)("is paged by run on the %s, with what became of a call later", async (host) => {
  const s = await shop(host, [[call("refund")], "Two.", "Three.", "Finance said no."]);
  const chat = await s.chat();
  for (const text of ["1", "2", "3"]) await chat.sendMessage({ text });
  await s.finance("deny");
  await chat.resumeStream();
  const pages = [await s.transcript("ada", { limit: 2 })];
  pages.unshift(await s.transcript("ada", { limit: 2, before: pages[0].before }));
  expect(pages.map(shown)).toEqual([
    ["user: 1", "assistant: [refund denied]", "user: 2", "assistant: Two."],
    ["user: 3", "assistant: Three.", "assistant: Finance said no."],
  ]);
  expect(pages.map(({ before }) => before)).toEqual([null, 3]);
  await expect(s.transcript("ada", { limit: 201 })).rejects.toThrow("from 1 to 200");
});

it("ends a page early once it is large", async () => {
  const h = await harness(() => "Noted.", { workspace: undefined, limits: { contextWindow: 10_000_000 } });
  for (const prompt of ["1", "2", "3".repeat(4_200_000)]) await h.runtime.run(prompt, { session: "s" }).result;
  const { messages, before } = await h.runtime.messages("s");
  expect([messages.length, before]).toEqual([2, 3]);
});

it("follows a run that another runtime drives, and ends the stream if nobody drives it any more", async () => {
  const more = gate();
  const h = await harness(
    [
      ["One, ", more, "two."],
      ["Three, ", untilHangUp],
    ],
    { workspace: undefined },
  );
  const other = createRuntime(h.options);
  const principal = { user: "ada" };
  const url = await listen((request) => other.chat(request, { principal }));
  const untilItSays = (text: string) =>
    eventually(async () => expect(shown(await other.messages("s", { principal })).at(-1)).toContain(text));

  h.runtime.run("Count.", { session: "s", principal });
  await untilItSays("One,");
  const response = await fetch(`${url}/s/stream`);
  more.open();
  expect(await response.text()).toMatch(/One,.*two\..*"finish"/s);

  const acquire = h.store.acquire;
  const leases = [];
  h.store.acquire = async (key) => leases[leases.push(await acquire(key)) - 1];
  createRuntime(h.options).run("More.", { session: "s", principal });
  await untilItSays("Three,");
  await h.store.release(leases[0]);
  expect(await (await fetch(`${url}/s/stream`)).text()).toMatch(/Three,.*could not finish/s);
});

it("resumes a reply on another node after its server has stopped in the middle of it", async () => {
  const s = await shop("server", [["Looking.", call("find")], ["It has ", untilHangUp], " shipped."]);
  const chat = await s.chat();
  const sent = chat.sendMessage({ text: "Where is it?" });
  await eventually(() => expect(linesOf(chat)[1]).toContain("It has"));
  await s.server.stop();
  await sent;
  expect(chat.status).toBe("error");
  await s.server.startNode(Number(new URL(s.api).port));
  await chat.resumeStream();
  expect([chat.status, linesOf(chat)[1]]).toEqual([
    "ready",
    expect.stringMatching(/^assistant: Looking. \| \[find ok\] \| It has +shipped.$/),
  ]);
});

it("keeps a chat open between a no and the model's report of it", async () => {
  const s = await shop("library", [[call("refund")], "Finance said no."]);
  await (await s.chat()).sendMessage({ text: "Refund 7." });
  await s.library.runtime.approvals.deny("chat-1", "c1", { principal: { user: "fay", roles: ["finance"] } });
  const denied = await s.page();
  expect([linesOf(denied)[1], denied.open]).toEqual(["assistant: [refund denied]", true]);
  await s.library.runtime.resume("chat-1").result;
  expect((await s.page()).open).toBe(false);
});

it("refuses to serve a chat for nobody", async () => {
  const { runtime } = await harness([]);
  for (const principal of [undefined, {}, { user: undefined }])
    await expect(runtime.chat(new Request("http://127.0.0.1/s/messages"), { principal })).rejects.toThrow(
      "needs principal",
    );
});
