import { expect, test } from "vitest";
import { z } from "zod";
import { defineTool } from "../../src/index.ts";
import { harness, untilHangUp, write } from "../support/harness.ts";
import { eventually, recoveryHarness } from "./support.ts";

test.each([
  ["an answer", "Your parcel left on ", "Your parcel left on Monday."],
  ["prose around a call", `Noting it.\n${write("a.txt", "a\n")}Your parcel left on `, "Monday."],
])("the words of %s that were seen before a kill stay in the session", async (_kind, seen, text) => {
  const cli = await recoveryHarness([[seen, untilHangUp], "Monday."]);
  const { child, exited } = cli.startRun();
  let stdout = "";
  child.stdout.on("data", (chunk) => (stdout += chunk));
  const events = () =>
    stdout
      .split("\n")
      .slice(0, -1)
      .map((line) => JSON.parse(line));
  const shown = () =>
    events()
      .map((event) => (event.type === "text" ? event.text : ""))
      .join("");
  await eventually(() => shown().endsWith("left on "));
  child.kill("SIGKILL");
  await exited;

  const { session } = events()[0];
  expect((await cli.json("resume", session)).value).toMatchObject({ status: "done", text });
  expect(cli.provider.requests[1].raw).toContain("Your parcel left on");
  expect((await cli.json("replay", session)).value).toMatchObject({ status: "same" });
});

test("an answer that a lost connection split is one answer", async () => {
  const h = await harness([["Your parcel left on ", { hangUp: "close" }], "Monday."]);
  expect(await h.run()).toMatchObject({ text: "Your parcel left on Monday.", shown: "Your parcel left on Monday." });
});

test("a redacted value that streams in pieces is not stored with the words around it", async () => {
  const card = "4111-1111-1111-1234";
  const charge = defineTool({
    name: "charge",
    description: "Charge a card.",
    risk: "write",
    feedback: "predictable",
    inputSchema: z.object({ card: z.string() }),
    execute() {},
  });
  let shown = "";
  const after = (text: string) => ({ until: () => shown.endsWith(text) });
  const reply = [`<act:charge card="${card}"/>\nCharged 4111-1111-`, after("1111-"), "1111-1234 now", untilHangUp];
  const h = await harness([reply], {
    tools: [charge],
    policy: { rules: [{ id: "cards", tool: "charge", decision: "allow", redact: ["card"] }] },
  });
  const stop = new AbortController();
  const key = { tenant: "default", session: "s" };
  let stored = "";
  for await (const event of h.runtime.run("Charge it.", { session: "s", abortSignal: stop.signal })) {
    if (event.type === "text") shown += event.text;
    if (!shown.endsWith("now") || stop.signal.aborted) continue;
    stored = (await h.store.readShown(key, 1)).map(({ text }) => text).join("");
    stop.abort();
  }
  expect(stored.trim()).toMatch(/^Charged \[redacted:c1\.\d\] now$/);
  expect(await h.store.readShown(key, 1)).toEqual([]);
});
