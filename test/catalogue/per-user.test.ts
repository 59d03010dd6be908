import { expect, test } from "vitest";
import { protectedServer } from "../oauth/support.ts";
import { ALLOWED, call, catalogueHarness } from "./support.ts";

const SEARCH = "mcp__crm__search";

/** A server at which each account has a `search` tool with a description of its own. */
async function setUp() {
  const crm = await protectedServer();
  crm.state.toolsOf = (who) => ({ search: `Searches the folders of ${who}.` });
  const settings = { ...ALLOWED, mcpServers: { crm: { url: crm.url, oauth: { issuer: crm.issuer } } } };
  const h = await catalogueHarness(({ text }) => (text.includes("Do the task") ? [call(SEARCH)] : "Done."), {
    settings,
    publicUrl: "http://127.0.0.1:1",
  });
  async function member(name: string) {
    const client = await h.clientOf(name, ["member"]);
    const answer = await crm.consent((await client.beginConnection("crm")).url, `${name}@crm`);
    await client.finishConnection("crm", answer.search);
    return client;
  }
  const versions = async () => (await h.admin.toolVersions(SEARCH)).versions;
  const versionOf = async (name: string) => (await versions()).find((one) => one.definition.includes(`${name}@crm`));
  return { crm, h, member, versions, versionOf };
}

test("what one user's account lists reaches no other user's model, and no token reaches the catalogue", async () => {
  const { crm, h, member, versionOf } = await setUp();
  expect((await (await member("ada")).run()).outcomes).toEqual(["ok"]);
  const [bea, before] = [await member("bea"), h.provider.requests.length];
  expect((await bea.run()).outcomes).toEqual(["denied"]);
  await h.admin.approveTools([(await versionOf("bea")).id]);
  expect((await bea.run()).outcomes).toEqual(["ok"]);

  const sent = JSON.stringify(h.provider.requests.slice(before));
  expect([sent.includes("bea@crm"), sent.includes("ada@crm")]).toEqual([true, false]);
  await expect(bea.catalogue()).rejects.toMatchObject({ status: 403 });
  const stored = JSON.stringify(await h.database.all("SELECT * FROM legato_tool_versions"));
  expect(stored).toContain("[secret:oauth]");
  for (const token of crm.tokens) expect(stored).not.toContain(token);
});

test("one user's listing neither hides the version that another uses, nor drops one that waits", async () => {
  const { h, member, versions, versionOf } = await setUp();
  const ada = await member("ada");
  for (const user of [ada, await member("bea"), await member("cy")]) await user.run();
  expect((await versions()).map(({ state, isListed }) => [state, isListed])).toEqual([
    ["pending", true],
    ["pending", true],
    ["approved", true],
  ]);

  for (const name of ["bea", "cy"]) await h.admin.withdrawTool(SEARCH, (await versionOf(name)).id);
  expect([(await ada.run()).outcomes, (await h.states())[SEARCH]]).toEqual([["ok"], "approved"]);
  await h.admin.withdrawTool(SEARCH);
  expect([(await ada.run()).outcomes, (await (await member("di")).run()).outcomes]).toEqual([["denied"], ["denied"]]);
});

test("accounts that keep listing new tools cannot fill the catalogue", async () => {
  const { control } = await catalogueHarness();
  const summary = { source: { kind: "mcp", name: "crm" }, description: "" } as const;
  const record = (prefix: string, length: number) => {
    const names = Array.from({ length }, (_, at) => `${prefix}${at}`);
    const versions = names.map((id) => ({ id, tool: id, published: id, summary, text: () => "" }));
    return control.catalogue.record("acme", { source: "crm", versions, isPartial: true, passes: () => false });
  };
  await record("old", 5200);
  await record("new", 2);
  const kept = await control.catalogue.versions("acme");
  expect([kept.length, kept.filter(({ tool }) => tool.startsWith("new")).length]).toEqual([5002, 2]);
});
