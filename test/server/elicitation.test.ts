import { expect, test } from "vitest";
import { createClient } from "../../src/client/index.ts";
import { askingOverHttp } from "../mcp/asking.ts";
import { call } from "../mcp/support.ts";
import { describePostgres } from "../support/postgres.ts";
import { ask, dumpOf, eventually, serverHarness, untilItStops } from "./support.ts";

const email = "ada@example.com";
const rules = [{ id: "shop", tool: "mcp__shop__*", decision: "allow" }];

async function shop(databaseUrl?: string) {
  const settings = { mcpServers: { shop: await askingOverHttp("legacy") }, rules };
  const h = await serverHarness([[call("mcp__shop__book")], "Done."], { settings, databaseUrl });
  return { ...h, ada: await h.clientOf("ada", ["member"]) };
}

async function asked(databaseUrl?: string) {
  const h = await shop(databaseUrl);
  const started = await h.ada.start({ prompt: "Book." });
  await eventually(async () => expect((await h.ada.elicitations()).elicitations).toHaveLength(1));
  return { ...h, started, session: started.session };
}

test("a server's question reaches only the call's user, whose checked answer lets the run go on", async () => {
  const { ada, admin, session, started, clientOf, database } = await asked();
  const bo = await clientOf("bo", ["member", "approver"]);
  await ada.share(session, "bo", "write");
  const accept = { action: "accept", content: { email } } as const;
  for (const other of [bo, admin]) {
    expect(await other.elicitations()).toEqual({ elicitations: [] });
    await expect(other.answerElicitation(session, "c1", 1, accept)).rejects.toMatchObject({ code: "not-waiting" });
  }
  expect((await ada.elicitations()).elicitations).toMatchObject([{ server: "shop", session, call: "c1", number: 1 }]);
  await expect(ada.answerElicitation(session, "c1", 1, { action: "accept" })).rejects.toMatchObject({
    status: 400,
    message: "email is required.",
  });

  await ada.answerElicitation(session, "c1", 1, accept);
  await expect(ada.answerElicitation(session, "c1", 1, accept)).rejects.toMatchObject({ code: "not-waiting" });
  const { status, events } = await untilItStops(ada, started);
  expect(status).toBe("done");
  expect(events.find(({ type }) => type === "call.settled").output).toContain(email);
  expect((await ada.call(session, "c1")).elicitations).toMatchObject([
    { action: "accept", by: "ada", values: { email, guests: 2 } },
  ]);
  expect(await dumpOf(database)).not.toContain('"kind\\":\\"elicitation');
});

test("an answer does not reach a tool that was stopped meanwhile", async () => {
  const { ada, admin, session, started } = await asked();
  await admin.stop({ tool: "mcp__shop__book" });
  await ada.answerElicitation(session, "c1", 1, { action: "accept", content: { email } });
  const { events } = await untilItStops(ada, started);
  expect(events).toContainEqual(expect.objectContaining({ action: "cancel", reason: "stopped" }));
  expect(JSON.stringify(events)).not.toContain(email);
});

test("cancelling the run takes its question away", async () => {
  const { ada, session, started } = await asked();
  await ada.cancel(session);
  expect(await untilItStops(ada, started)).toMatchObject({ status: "cancelled", outcomes: ["unknown"] });
  expect(await ada.elicitations()).toEqual({ elicitations: [] });
});

test("a server that must shut down declines the question, so that the call can end", async () => {
  const { stop, startNode, ada, session } = await asked();
  await stop();
  const { url } = await startNode();
  const { json } = await ask(url, ada.key, "GET", `/sessions/${session}/calls/c1`);
  expect(json).toMatchObject({ outcome: "ok", elicitations: [{ action: "decline", reason: "unattended" }] });
});

test("a chat, which cannot show a form, declines at once, and says so to the model and in its stream", async () => {
  const { url, ada, provider } = await shop();
  const messages = [{ id: "m1", role: "user", parts: [{ type: "text", text: "Book." }] }];
  const { text } = await ask(url, ada.key, "POST", "/chat", { id: "talk", messages });
  const note = "nobody can be asked here, so it was declined. Tell the user, who has not seen it.";
  for (const told of [provider.requests[1].text, text]) expect(told).toContain(note);
});

describePostgres("questions on two nodes", (postgres) => {
  test("one that is asked on one node is answered on the other", async () => {
    const { ada, session, started, startNode } = await asked(await postgres().createDatabase());
    const other = createClient({ url: (await startNode()).url, key: ada.key });
    expect((await other.elicitations()).elicitations).toMatchObject([{ session, call: "c1", number: 1 }]);
    await other.answerElicitation(session, "c1", 1, { action: "accept", content: { email } });
    expect(await untilItStops(other, started)).toMatchObject({ status: "done", outcomes: ["ok"] });
    expect((await other.call(session, "c1")).elicitations).toMatchObject([{ by: "ada", values: { email } }]);
  });
});
