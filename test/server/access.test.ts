import { symlinkSync } from "node:fs";
import { expect, test } from "vitest";
import { untilHangUp, write } from "../support/harness.ts";
import { collect, eventually, gate, serverHarness, untilItStops } from "./support.ts";

const refused = (status: number) => ({ status });
const members = (h, ...users: string[]) => Promise.all(users.map((user) => h.clientOf(user, ["member"])));

test("lists, their pages and usage hold only what the caller may read", async () => {
  const h = await serverHarness(() => "Done.");
  const [ada, bo] = await members(h, "ada", 'bo","x');
  const runs = [];
  for (const who of [bo, ada, ada, bo, ada]) runs.push((await who.run({ workspace: null })).session);
  await ada.share(runs[1], 'bo","x');
  await ada.share(runs[2], "bo");

  const seen = [];
  for (let after: string | undefined; after !== null; ) {
    const page = await bo.sessions({ limit: 1, after });
    expect(page.sessions).toHaveLength(1);
    seen.push(...page.sessions.map(({ session, owner, access }) => [session, owner, access]));
    after = page.next;
  }
  expect(seen).toEqual([
    [runs[1], "ada", "read"],
    [runs[3], 'bo","x', "own"],
    [runs[0], 'bo","x', "own"],
  ]);
  const spentIn = async (who) => (await who.usage({ by: ["session"] })).rows.map(({ session }) => session).sort();
  expect(await spentIn(bo)).toEqual([runs[0], runs[1], runs[3]].sort());
  for (const all of [h.admin, await h.clientOf("eve", ["auditor"])])
    expect([(await all.sessions()).sessions.length, await spentIn(all)]).toEqual([5, runs.toSorted()]);
  expect((await (await h.clientOf("cy", ["approver"])).sessions()).sessions).toEqual([]);
  expect(await (await h.admin.exportAudit({ format: "csv" })).text()).toContain("shared with bo to read");
});

test("an approver decides a question without reading its session, and an admin's run does not take it over", async () => {
  const h = await serverHarness([[write("a.md", "one\n"), "Done."], "More."], { settings: { mode: "ask" } });
  const [[ada], cy] = [await members(h, "ada"), await h.clientOf("cy", ["approver"])];
  const parked = await ada.run({ prompt: "A private prompt." });
  const { approvals } = await cy.approvals();
  expect(approvals).toMatchObject([{ user: "ada", preview: expect.stringContaining("+one") }]);
  expect(JSON.stringify(approvals)).not.toContain("private");
  await expect(cy.decide(parked.session, "c9", { decision: "allow" })).rejects.toMatchObject(refused(404));
  await cy.decide(parked.session, "c1", { decision: "allow" });
  await collect(ada.events(parked));
  await expect(cy.trace(parked.session)).rejects.toMatchObject(refused(404));
  await h.admin.run({ session: parked.session });
  expect(await ada.session(parked.session)).toMatchObject({ owner: "ada", user: "root", access: "own" });
});

test.each([
  ["the sharing ends", ({ ada, session }) => ada.unshare(session, "bo"), "not-found"],
  ["the key is revoked", ({ h, bo }) => h.admin.revokeKey(bo.keyId), "unauthorized"],
])("an open stream gives nothing more once %s", async (_name, end, code) => {
  const later = gate();
  const h = await serverHarness([["Before. ", later, "Afterwards."]]);
  const [ada, bo] = await members(h, "ada", "bo");
  const started = await ada.start({ prompt: "Go.", workspace: null });
  await ada.share(started.session, "bo");
  const events = [];
  const following = (async () => {
    for await (const event of bo.events(started)) events.push(event);
  })();
  await eventually(() => expect(JSON.stringify(events)).toContain("Before"));
  await end({ h, ada, bo, session: started.session });
  later.open();
  await following;
  expect([JSON.stringify(events).includes("Afterwards"), events.at(-1).error.code]).toEqual([false, code]);
  expect((await untilItStops(ada, started)).text).toContain("Afterwards");
});

test("unsharing cancels that user's run, and revoking a key cancels its own runs alone", async () => {
  const h = await serverHarness(
    ({ text }) => (text.includes("Hang") ? ["So. ", untilHangUp] : [write("a.md", "one\n")]),
    {
      settings: { mode: "ask" },
    },
  );
  const [ada, again, bo] = await members(h, "ada", "ada", "bo");
  const [parked, kept] = [await ada.run(), await again.run()];
  const going = await ada.start({ prompt: "Hang." });
  await h.admin.revokeKey(ada.keyId);
  for (const { session } of [parked, going])
    await eventually(async () => expect((await again.session(session)).status).toBe("cancelled"));
  expect((await again.session(kept.session)).status).toBe("needs-approval");

  await again.share(going.session, "bo", "write");
  const theirs = await bo.start({ prompt: "Hang on.", session: going.session });
  await again.unshare(going.session, "bo");
  expect((await untilItStops(again, theirs)).status).toBe("cancelled");
});

test("a workspace is its maker's, and one that the operator names is everyone's", async () => {
  const look = [{ call: "read_file", args: { path: "notes.md" } }];
  const h = await serverHarness(({ text }) =>
    text.includes("Write") ? [write("notes.md", "private notes\n"), "Done."] : text.includes("Look") ? look : "Done.",
  );
  h.home.put("team/README.md", "Ours.\n");
  await h.setTenant("acme", { workspaces: { team: "team" }, guidance: true });
  const [ada, bo] = await members(h, "ada", "bo");
  for (const workspace of [undefined, "books"]) await ada.run({ prompt: "Write.", workspace });

  for (const who of [bo, h.admin]) expect((await who.run({ prompt: "Look." })).outcomes).toEqual(["failed"]);
  const [own, ...rest] = (await bo.me()).workspaces;
  expect([own, rest]).toEqual([expect.stringMatching(/^default-/), ["team"]]);
  for (const [who, workspace] of [
    [bo, "books"],
    [ada, own],
    [ada, "default-0123456789abcdef"],
  ])
    await expect(who.run({ workspace })).rejects.toMatchObject(refused(403));
  await expect(bo.blame("books", "notes.md", 1)).rejects.toMatchObject(refused(404));
  await expect(bo.blame("default", "notes.md", 1)).rejects.toThrow("does not exist");
  expect((await h.admin.blame("books", "notes.md", 1)).text).toBe("private notes");

  h.home.put("workspaces/acme/.git/HEAD", "");
  symlinkSync("../books/notes.md", h.home.path(`workspaces/acme/${own}/AGENTS.md`));
  await bo.run({ prompt: "Hello." });
  expect(JSON.stringify(h.provider.requests.at(-1))).not.toContain("private notes");

  const { session } = await ada.run({ prompt: "Write, for a private reason.", workspace: "team" });
  const blame = await bo.blame("team", "notes.md", 1);
  expect(blame).toMatchObject({ text: "private notes", origin: "legato", authorHidden: true });
  expect(JSON.stringify(blame)).not.toMatch(new RegExp(`reason|${session}`));
  await ada.share(session, "bo");
  expect((await bo.blame("team", "notes.md", 1)).author).toMatchObject({ session });
});
