import { expect, test } from "vitest";
import { Secrets } from "../../src/core/secrets.ts";
import { defineTool, ToolError } from "../../src/index.ts";
import { finished, harness, write } from "../support/harness.ts";

const TOKEN = 'dummy/t0k"en+ü 91x?';
const call = (name: string, args = {}) => ({ call: name, args });
const tool = (name: string, parts: object) =>
  defineTool({ name, description: name, inputSchema: { type: "object" }, risk: "read", execute: () => "", ...parts });
const base64 = (text: string) => Buffer.from(text).toString("base64");

/** All that the journal and the model have been given. */
async function everythingIn(h, session: string): Promise<string> {
  const records = await h.store.read({ tenant: "default", session });
  const artifacts = records.flatMap(({ facts }) => facts.artifact ?? []);
  const blobs = await Promise.all(artifacts.map((hash) => h.store.readBlob("default", hash)));
  return JSON.stringify([records, blobs.map((bytes) => Buffer.from(bytes).toString()), h.provider.requests]);
}

test.each([
  ["as it is", TOKEN],
  ["in JSON", JSON.stringify({ token: TOKEN })],
  ["in JSON within JSON", JSON.stringify(JSON.stringify({ token: TOKEN }))],
  ["in a URL", `https://crm.example/?token=${encodeURIComponent(TOKEN)}`],
  ["in a form", new URLSearchParams({ token: TOKEN }).toString()],
  ["in base64", base64(TOKEN)],
  ["in base64url", Buffer.from(TOKEN).toString("base64url")],
  ...["", "a", "ab"].map((user) => [`in Basic auth for the user "${user}"`, `Basic ${base64(`${user}:${TOKEN}`)}`]),
  ["as the user of Basic auth", `Basic ${base64(`${TOKEN}:`)}`],
])("a secret is masked %s", (_name, text) => {
  const masked = new Secrets({}, { crm: TOKEN }).mask(`before ${text} after`);
  expect(masked).toMatch(/^before .*\[secret:crm\].* after$/);
  expect(masked.replace("[secret:crm]", "").length).toBeLessThanOrEqual(text.length - TOKEN.length + 13);
});

test("secrets that overlap leave nothing of either, and other text is left alone", () => {
  const secrets = new Secrets({
    A_TOKEN: "abcdefgh1234",
    B_PAT: "1234ijklmnop",
    KEY_FILE: "/etc/ssl/a.pem",
    REGION: "eu-west-1",
  });
  expect(secrets.mask("abcdefgh1234ijklmnop /etc/ssl/a.pem eu-west-1")).toBe(
    "[secret:A_TOKEN] /etc/ssl/a.pem eu-west-1",
  );
});

test("credentials in context are masked with no option, and its other values are not", async () => {
  class Client {
    apiKey = "dummy-client-key";
    self = this;
  }
  const context = {
    accessToken: "dummy-access-token",
    tokens: { github: "dummy-github" },
    headers: new Headers({ authorization: "Bearer dummy-bearer", cookie: "theme=midnight; sid=dummy-sid-77" }),
    database: "postgres://app:dummy%40password@db/shop",
    client: new Client(),
    get dangerous() {
      throw new Error("A getter ran.");
    },
    closed: new Proxy({}, { ownKeys: () => expect.unreachable() }),
    auth: { userId: "customer-0017" },
    projectKey: "BILLING-2026",
  };
  const hidden = [
    "dummy-access-token",
    "dummy-github",
    "dummy-bearer",
    "dummy-sid-77",
    "dummy@password",
    "dummy-client-key",
  ];
  function execute(_input, { context }) {
    context.refreshToken = "dummy-refreshed";
    throw new Error(`401: ${hidden.join(" ")} dummy-refreshed for customer-0017 in BILLING-2026`);
  }
  const h = await harness([[call("crm")], "Done."], { tools: [tool("crm", { execute })] });
  const { session, events } = await h.run("Go.", { context });
  expect(h.told(1)).toContain("401: [secret:context.accessToken] [secret:context.tokens.github]");
  expect(h.told(1)).toContain("for customer-0017 in BILLING-2026");
  expect((await everythingIn(h, session)) + JSON.stringify(events)).not.toMatch(/dummy[-@](?!key)/);
});

test("a token under any name in context is masked in an error, while an id is not, nor a hash in a result", async () => {
  const context = { crm: "dummy_9f8a7b6c5d4e3f2a", orderId: "ord_1a2b3c4d5e6f7a8b", commit: "0a1b2c3d4e5f6a7b8c9d" };
  const refuse = () => Promise.reject(new Error(`401 for ${context.crm} on ${context.orderId}`));
  const tools = [tool("head", { execute: () => context.commit }), tool("crm", { execute: refuse })];
  const h = await harness([[call("head"), call("crm")], "Done."], { tools });
  const { session } = await h.run("Go.", { context });
  expect(h.told(1)).toContain(`401 for [secret:context.crm] on ${context.orderId}`);
  expect(h.told(1)).toContain(context.commit);
  expect(await everythingIn(h, session)).not.toContain(context.crm);
});

test("a run's secret is masked wherever a tool can put it", async () => {
  const says = (context) => `it is ${context.secrets.crm}`;
  let tries = 0;
  const tools = [
    tool("large", {
      outputPolicy: { maxChars: 50 },
      execute(_input, context) {
        context.progress(`${"x".repeat(183)} ${says(context)}`);
        const sideEffects = [{ kind: "command", command: says(context) }];
        return { output: { filler: "x".repeat(500), said: says(context) }, summary: says(context), sideEffects };
      },
    }),
    tool("flaky", {
      recovery: "repeat",
      execute(_input, context) {
        if (tries++ === 0) throw new ToolError(says(context), { transient: true });
        throw new Error(says(context), { cause: new Error(says(context)) });
      },
    }),
    tool("pay", {
      risk: "critical",
      effects: () => [{ kind: "command", command: "pay --token dummy-run-secret" }],
      preview: (_input, context) => says(context),
      undo(_input, context) {
        throw new Error(says(context));
      },
    }),
  ];
  const asked = [];
  const h = await harness([[call("large")], [call("flaky")], [call("pay")], "Done."], {
    tools,
    onApproval: (request) => asked.push(request) > 0,
  });
  const secrets = { crm: "dummy-run-secret" };
  const { session, events, outcomes } = await h.run("Go.", { secrets });
  const undone = await h.runtime.rollback(session, { secrets });
  expect(outcomes).toEqual(["ok", "failed", "ok"]);
  expect(asked[0].preview).toBe("it is [secret:run.crm]");
  expect(JSON.stringify(undone)).toContain("it is [secret:run.crm]");
  expect(events.find(({ kind }) => kind === "retry").message).toContain("[secret:run.crm]");
  expect((await everythingIn(h, session)) + JSON.stringify([events, asked, undone])).not.toContain("dummy-r");
});

test("tools get the runtime's environment and secrets, and a run's own reach no other run", async () => {
  const seen = [];
  const execute = (_input, { env, secrets }) => {
    seen.push([env.REGION, { ...secrets }]);
    return "dummy-for-ada";
  };
  const h = await harness(({ text }) => (text.includes("Go.") ? [call("look")] : "Done."), {
    tools: [tool("look", { execute })],
    secrets: { shop: "dummy-shop", crm: "dummy-usual" },
    env: { REGION: "north" },
  });
  await h.run("Go.", { secrets: { crm: "dummy-for-ada" } });
  await h.run("Go.");
  expect(seen).toEqual([
    ["north", { shop: "dummy-shop", crm: "dummy-for-ada" }],
    ["north", { shop: "dummy-shop", crm: "dummy-usual" }],
  ]);
  // The runtime has kept nothing of the first run's.
  expect([h.told(1).includes("dummy-for-ada"), h.told(3).includes("dummy-for-ada")]).toEqual([false, true]);
});

test("a resume needs the run's secrets again, and a waiting call does not run without them", async () => {
  const paid = [];
  const pay = tool("pay", { risk: "critical", execute: (_input, { secrets }) => void paid.push(secrets.card) });
  const h = await harness((_request) => (h.provider.requests.length <= 1 ? [call("pay")] : "Fine."), {
    tools: [pay],
    policy: { approvals: "park" },
  });
  const secrets = { card: "dummy-card" };
  const { session } = await h.run("Pay.", { secrets });
  const lacking = { code: "usage", message: expect.stringContaining("had the secrets card") };
  await expect(h.runtime.resume(session).result).rejects.toMatchObject(lacking);
  await h.run("Any news?", { session });
  await h.runtime.approvals.approve(session, "c1");
  await h.run("And now?", { session });
  await expect(h.runtime.resume(session).result).rejects.toMatchObject(lacking);
  expect(paid).toEqual([]);
  await finished(h.runtime.resume(session, { secrets: { card: "dummy-renewed" } }));
  expect(paid).toEqual(["dummy-renewed"]);
});

test("the placeholder of an earlier run's secret is not written to a file", async () => {
  const h = await harness([[write("a.env.txt", "TOKEN=[secret:run.crm]\n")], "Sorry."]);
  expect([(await h.run()).outcomes, h.has("a.env.txt")]).toEqual([["invalid"], false]);
});

test.each([
  [{ pin: "123" }, "pin must be text of 4"],
  [{ crm: undefined }, "crm must be text"],
  [{ "a b": "dummy-value" }, "a name has"],
  ["dummy-value", "give an object"],
])("secrets that could not be masked are refused: %j", async (secrets, message) => {
  const h = await harness([]);
  await expect(h.run("Go.", { secrets })).rejects.toMatchObject({
    code: "usage",
    message: expect.stringContaining(message),
  });
});
