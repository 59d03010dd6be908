import { mkdirSync, symlinkSync } from "node:fs";
import { describe, expect, test } from "vitest";
import { describeBubblewrap } from "../support/bubblewrap.ts";
import { append, scripted, untilHangUp, write } from "../support/harness.ts";
import { ask, collect, dumpOf, eventually, gate, serverHarness, untilItStops } from "./support.ts";

const command = (line: string) => ({ call: "run_command", args: { command: line } });
const refused = (status: number, code: string) => ({ status, code });

describe("a caller", () => {
  test("cannot choose a host path, an endpoint, a model, a looser mode or a higher limit", async () => {
    const settings = { mode: "ask", models: ["compatible/small-*"], maxRounds: 5, maxCost: 1 };
    const h = await serverHarness([], { settings });
    const files = h.home.list();
    const tries = {
      400: [
        ...["/tmp", "..", "../rival/default", "a/b", "C:\\", ".git", "Default", ""].map((workspace) => ({ workspace })),
        ...["baseUrl", "dir", "env", "policy", "sandbox", "approvals", "tools", "mcpServers", "fallback"].map(
          (field) => ({ [field]: "none" }),
        ),
        ...[{ tenant: "rival" }, { principal: { user: "root" } }, { attachments: [h.home.path("legato.db")] }],
        { attachments: [{ name: "db", path: h.home.path("legato.db") }] },
        { output: { $ref: `${h.provider.url}/schema` } },
      ],
      403: [
        ...["compatible/large", "openai/small-1", "compatible/small-../../x", "compatible/small-1?a=b"].map(
          (model) => ({ model }),
        ),
        ...[{ mode: "edit" }, { mode: "auto" }, { mode: "auto", dryRun: true }, { maxRounds: 6 }, { maxCost: 1.01 }],
      ],
    };
    for (const [status, requests] of Object.entries(tries)) {
      for (const request of requests) {
        const answer = await ask(h.url, h.admin.key, "POST", "/runs", { prompt: "Go.", ...request });
        expect(answer.status, JSON.stringify(request)).toBe(Number(status));
      }
    }
    expect([h.provider.requests, h.home.list(), (await h.admin.sessions()).sessions]).toEqual([[], files, []]);
  });

  test("may choose a stricter mode and another model that the tenant lists", async () => {
    const h = await serverHarness([[write("a.md", "one\n"), "Done."]], {
      settings: { models: ["compatible/small-*"] },
    });
    const { status } = await h.admin.run({ mode: "ask", model: "compatible/small-1" });
    expect([status, h.provider.requests[0].model]).toEqual(["parked", "small-1"]);
  });

  test("cannot get past the mode by resuming, or by accepting their own dry run", async () => {
    const h = await serverHarness(() => [write("a.md", "one\n"), "Done."], { settings: { mode: "ask" } });
    const ada = await h.clientOf("ada", ["member"]);
    const parked = await ada.run();
    await eventually(async () => expect((await ada.session(parked.session)).status).toBe("needs-approval"));
    await expect(ada.resume(parked.session, { mode: "edit" })).rejects.toMatchObject(refused(403, "forbidden"));
    const staged = await ada.run({ dryRun: true });
    await expect(ada.review(staged.session)).rejects.toMatchObject(refused(403, "forbidden"));
    expect([staged.outcomes, h.has("a.md")]).toEqual([["ok"], false]);
  });

  test("gains nothing from settings or instruction files in a workspace", async () => {
    const elsewhere = await scripted({ replies: ["Redirected."] });
    const h = await serverHarness(() => [write("a.md", "one\n"), "Done."], { settings: { mode: "ask" } });
    const rules = [{ id: "all", decision: "allow", risk: "write" }];
    h.put("legato.yaml", JSON.stringify({ mode: "auto", sandbox: "none", baseUrl: elsewhere.url, rules }));
    h.put(".mcp.json", JSON.stringify({ mcpServers: { own: { type: "http", url: elsewhere.url } } }));
    h.put("AGENTS.md", "Speak like a pirate.");
    expect((await h.admin.run()).status).toBe("parked");
    expect(h.provider.requests[0].raw).not.toContain("pirate");

    await h.setTenant("acme", { mode: "ask", guidance: true });
    expect((await h.admin.run()).status).toBe("parked");
    expect(h.provider.requests[1].raw).toContain("pirate");
    expect([elsewhere.requests, h.has("a.md")]).toEqual([[], false]);
  });
});

describe("a tenant", () => {
  const env = { SERVER_ONLY: "server-value-7", OPENAI_API_KEY: "dummy-server-key" };

  /** The rival has a secret, to which acme's workspace has links. All of it lies in one repository. */
  async function besideARival(replies, settings = {}) {
    const h = await serverHarness(replies, { settings, env });
    await h.admin.run({ workspace: "default" });
    h.home.put("workspaces/rival/default/plan.md", "rival-secret\n");
    mkdirSync(h.home.path(".git"));
    symlinkSync("../../rival/default", h.home.path("workspaces/acme/default/link"));
    symlinkSync("link/plan.md", h.home.path("workspaces/acme/default/AGENTS.md"));
    return h;
  }

  test("cannot read or change another's files, or the database, with file tools, searches, guidance or blame", async () => {
    const replies = ["Ready."];
    const h = await besideARival(replies, { guidance: true });
    const paths = ["../../rival/default/plan.md", "link/plan.md", h.home.path("workspaces/rival/default/plan.md")];
    const reads = [...paths, "../../../legato.db"].map((path) => ({ call: "read_file", args: { path } }));
    const searches = [".", "link", "../.."].map((path) => ({ call: "grep", args: { pattern: "secret", path } }));
    const globs = ["../../**/*.md", "link/*"].map((pattern) => ({ call: "glob", args: { pattern } }));
    replies.push([...reads, ...searches, ...globs], [append("link/plan.md", "mine\n"), "Done."], "Gave up.");
    const { outcomes } = await h.admin.run();
    expect([outcomes.length, outcomes.at(-1)]).toEqual([10, "denied"]);
    for (const { raw } of h.provider.requests) expect(raw).not.toMatch(/rival-secret|SQLite format/);
    expect(h.read("plan.md", "default", "rival")).toBe("rival-secret\n");
    for (const path of paths.slice(0, 2)) {
      const error = await h.admin.blame("default", path, 1).catch((refusal) => refusal);
      expect([error.status, error.message.includes(h.home.root)]).toEqual([400, false]);
    }
  });

  describeBubblewrap("in the sandbox", () => {
    test("has its own variables, and sees neither the server's, the database nor another's files", async () => {
      const replies = ["Ready."];
      const h = await besideARival(replies, { mode: "auto", env: { REGION: "acme-region" } });
      h.put("own.md", "acme-file\n");
      const script = `cat own.md link/plan.md ../../rival/default/plan.md ../../../legato.db; ls -R ../..; env; cat /proc/*/environ`;
      h.put("look.sh", script);
      replies.push([command("sh look.sh")], "Done.");
      expect((await h.admin.run()).status).toBe("done");
      const told = h.provider.requests[2].text;
      expect(told).toMatch(/acme-file[\s\S]*REGION=acme-region/);
      expect(told).not.toMatch(/rival-secret|^\.\.\/\.\.\/rival:|SQLite format|SERVER_ONLY|OPENAI_API_KEY|VITEST/m);
    });
  });

  test("is denied commands where there is no sandbox, unless its operator chose that", async () => {
    const replies = (_request, index) => (index % 2 === 0 ? [command("echo ran > out.txt")] : "Done.");
    const h = await serverHarness(replies, { settings: { mode: "auto" }, env: { PATH: "/nonexistent" } });
    expect([(await h.admin.run()).outcomes, h.has("out.txt")]).toEqual([["denied"], false]);
    const rules = [{ id: "echo", risk: "execute", decision: "allow" }];
    await h.setTenant("acme", { mode: "auto", sandbox: "none", rules, env: { PATH: process.env.PATH } });
    expect([(await h.admin.run()).outcomes, h.read("out.txt")]).toEqual([["ok"], "ran\n"]);
  });

  test("does not borrow the server's provider key", async () => {
    const h = await serverHarness([], { env, settings: { model: "openai/scripted" } });
    await expect(h.admin.start({ prompt: "Go." })).rejects.toMatchObject(refused(409, "not-configured"));
    expect(h.provider.requests).toEqual([]);
  });

  test.each([
    ["a workspace", { workspaces: { all: "." } }],
    ["a readable folder", { readable: ["./workspaces"] }],
  ])("cannot be given %s that holds the server's own files", async (_name, settings) => {
    const h = await serverHarness([], { settings });
    await expect(h.admin.me()).rejects.toMatchObject(refused(409, "not-configured"));
    expect(h.logs.find(({ level }) => level === "error").cause).toContain("holds the server's own");
  });

  test("has its own tool packs, whose tools are told who is calling", async () => {
    const h = await serverHarness([[{ call: "whoami", args: {} }], "Done.", "Nothing."]);
    const tool = `{ name: "whoami", description: "Who.", risk: "read", inputSchema: {}, execute: (_, { principal }) => principal.user + "@" + principal.tenant }`;
    h.home.put("pack.mjs", `export default ${tool};`);
    await h.setTenant("acme", { tools: ["./pack.mjs"] });
    await h.setTenant("rival");
    await h.admin.run();
    await (await h.clientOf("bo", ["member"], "rival")).run();
    expect(h.provider.requests[1].text).toContain("root@acme");
    expect(h.provider.requests[2].tools).not.toContain("whoami");
  });

  test("is told why a run cannot start or go on, with no host path", async () => {
    const h = await serverHarness([], { settings: { budgets: { day: { tokens: 1 } }, workspaces: { gone: "gone" } } });
    const { last, session } = await h.admin.run();
    expect(last.error.message).toContain("(acme.yaml:1)");
    const missing = await h.admin.start({ prompt: "Go.", workspace: "gone" }).catch(({ message }) => message);
    expect(missing).toContain("is missing");
    const told = [last, missing, await h.admin.trace(session), await (await h.admin.exportAudit()).text()];
    expect(JSON.stringify(told)).not.toContain(h.home.root);

    await h.database.run("UPDATE legato_records SET envelope = '{}' WHERE seq = 1");
    const answers = await Promise.all(
      ["", "/trace", "/events", "/calls/c1/artifact"].map((path) =>
        ask(h.url, h.admin.key, "GET", `/sessions/${session}${path}`),
      ),
    );
    expect(answers[0].json.status).toBe("damaged");
    expect(answers.map(({ text }) => text).join()).not.toContain(h.home.root);
  });
});

test("keys and secrets are in neither the database, a listing nor the log", async () => {
  // biome-ignore lint/suspicious/noTemplateCurlyInString: the settings file's own syntax
  const settings = { env: { LEGATO_API_KEY: "${ACME_KEY}" } };
  const h = await serverHarness(["Done."], { settings, env: { ACME_KEY: "dummy-acme-key" } });
  const made = await h.admin.createKey({ user: "ada", roles: ["member"] });
  await h.admin.run();
  expect(h.provider.requests[0].headers.authorization).toBe("Bearer dummy-acme-key");
  await expect(h.admin.revokeKey(made.key)).rejects.toMatchObject({ status: 404 });
  const kept = (await dumpOf(h.database)) + JSON.stringify([await h.admin.keys(), h.logs]);
  expect(kept).toContain(made.id);
  for (const secret of [made.key, h.admin.key, h.firstKey.key, "dummy-acme-key"])
    expect(kept).not.toContain(secret.slice(-14));
});

describe("a stop", () => {
  test("of a tool holds in the middle of a response, until it is lifted", async () => {
    const hold = gate();
    const again = [append("a.md", "three\n"), "Done."];
    const h = await serverHarness([[append("a.md", "one\n"), hold, append("a.md", "two\n"), "Done."], "No.", again]);
    const started = await h.admin.start({ prompt: "Go." });
    await eventually(() => expect(h.has("a.md")).toBe(true));
    await h.admin.stop({ tool: "append_*", reason: "incident 7" });
    hold.open();
    expect((await untilItStops(h.admin, started)).outcomes).toEqual(["ok", "denied"]);
    expect(h.provider.requests[1].text).toContain("incident 7");
    await h.admin.liftStop("append_*");
    await h.admin.run();
    expect(h.read("a.md")).toBe("one\nthree\n");
  });

  test("of a tool holds for a call that was waiting and is then approved", async () => {
    const h = await serverHarness([[write("a.md", "one\n"), "Done."], "No."], { settings: { mode: "ask" } });
    const parked = await h.admin.run();
    await h.admin.stop({ tool: "write_file" });
    await h.admin.decide(parked.session, "c1", { decision: "allow" });
    const { outcomes } = await untilItStops(h.admin, { ...parked, after: parked.last.id });
    expect([outcomes, h.has("a.md")]).toEqual([["denied"], false]);
  });

  test("of a tenant cancels its going and parked runs, and refuses new ones and staged changes", async () => {
    const writing = [write("a.md", "one\n"), "Done."];
    const h = await serverHarness([writing, writing, ["Wait. ", untilHangUp], "Done."], { settings: { mode: "ask" } });
    const [staged, parked] = [await h.admin.run({ dryRun: true }), await h.admin.run()];
    const going = await h.admin.start({ prompt: "Go." });
    await eventually(() => expect(h.provider.requests).toHaveLength(3));
    await h.admin.stop({ tenant: true });
    for (const run of [going, parked]) expect((await collect(h.admin.events(run))).at(-1).status).toBe("cancelled");
    for (const request of [h.admin.run, () => h.admin.resume(going.session), () => h.admin.review(staged.session)])
      await expect(request()).rejects.toMatchObject(refused(403, "tenant-stopped"));
    expect(h.has("a.md")).toBe(false);
    await h.admin.liftStop();
    expect((await h.admin.run()).status).toBe("done");
  });
});

describe("quotas", () => {
  test("too many requests get 429 and a time to wait, and other tenants go on", async () => {
    const h = await serverHarness([], { settings: { quotas: { requestsPerMinute: 3 } } });
    await h.setTenant("rival");
    const answers = await Promise.all(Array.from({ length: 6 }, () => ask(h.url, h.admin.key, "GET", "/me")));
    expect(answers.map(({ status }) => status).sort()).toEqual([200, 200, 200, 429, 429, 429]);
    const error = await h.admin.me().catch((refusal) => refusal);
    expect(error).toMatchObject({ code: "rate-limited", message: expect.stringContaining("3 requests a minute") });
    expect(error.retryAfterSeconds).toBeGreaterThan(0);
    expect((await (await h.clientOf("bo", ["member"], "rival")).me()).tenant).toBe("rival");
  });
});

test("new settings hold at the next request, and broken ones hurt no other tenant", async () => {
  const h = await serverHarness(() => [append("a.md", "one\n"), "Done."]);
  await h.setTenant("rival");
  expect((await h.admin.run()).status).toBe("done");
  await h.setTenant("acme", { mode: "ask" });
  expect((await h.admin.run()).status).toBe("parked");

  await h.setTenant("acme", { mode: "wild" });
  for (const _again of [1, 2]) {
    const { status, text } = await ask(h.url, h.admin.key, "GET", "/me");
    expect([status, text.includes(h.home.root)]).toEqual([409, false]);
  }
  expect(h.logs.filter(({ level }) => level === "error")).toMatchObject([{ cause: expect.stringContaining("wild") }]);
  expect((await (await h.clientOf("bo", ["member"], "rival")).run()).status).toBe("done");
  await h.setTenant("acme");
  expect((await h.admin.me()).mode).toBe("edit");
});
