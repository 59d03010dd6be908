import { readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, it } from "vitest";
import { createRuntime, sqliteStore } from "../../src/index.ts";
import { describeBubblewrap } from "../support/bubblewrap.ts";
import { bench } from "./support.ts";

const TOOLS = `export default function tools() {
  const paid = [];
  return [{
    name: "refund",
    description: "Refund an order.",
    inputSchema: { type: "object", properties: { order: { type: "number" } } },
    execute({ order }, { context, principal }) {
      if (paid.push(order) > 1) throw new Error("It was paid already.");
      return "Paid to " + principal.user + " on the plan " + context.plan;
    },
  }];
}`;
const RULES = [
  { id: "finance", tool: "refund", decision: "ask", approverRole: "finance" },
  { id: "confirm", tool: "refund", decision: "ask", approverRole: "self" },
];
const AGENT = `import tools from "./tools.mjs";
export default () => ({ instructions: "You work for the shop.", tools: tools(), policy: { rules: ${JSON.stringify(RULES)} } });`;
const TENANT = JSON.stringify({ instructions: "You work for the shop.", tools: ["./tools.mjs"], rules: RULES });
const FILES = { "tools.mjs": TOOLS, "agent.mjs": AGENT, "tenant.yaml": TENANT };

const suite = (keys: object, ofTheCase: object = {}) =>
  JSON.stringify({
    ...{ principal: { user: "customer-7" }, context: { plan: "gold" }, ...keys },
    cases: [{ name: "refund", prompt: "Refund 12.", approve: ["refund"], expect: { calls: ["refund"] }, ...ofTheCase }],
  });
const refunds = (request) => (request.text.includes("Refund 12") ? [{ call: "refund", args: { order: 12 } }] : "Done.");

it.each(["agent.mjs", "tenant.yaml"])(
  "runs the agent of %s afresh in each trial, with nothing that it lacks",
  async (agent) => {
    const b = await bench(refunds, { ...FILES, "suite.yaml": suite({ agent, repeats: 2 }) });
    b.home.put("legato.yaml", "flow: text\nrules: [{ id: mine, tool: refund, decision: deny }]");
    const { trials, problems } = await b.evaluate();
    expect([problems, trials.map(({ status }) => status)]).toEqual([[], ["passed", "passed"]]);
    const [first, second] = b.provider.requests;
    expect(first.raw).toContain("You work for the shop.");
    expect(first.tools).toContain("refund");
    expect(first.raw).not.toMatch(/write_file|run_command|read_file|fetch_url/);
    expect(second.text).toContain("Paid to customer-7 on the plan gold");
  },
);

it("leaves out the file tools of a suite that says so, and narrows them for one prompt", async () => {
  const cases = [
    { name: "none", workspace: false, prompt: "Hello.", expect: { maxRounds: 1 } },
    {
      name: "one",
      prompt: { text: "Hello.", tools: ["read_file"], instructions: "Be brief." },
      expect: { maxRounds: 1 },
    },
  ];
  const b = await bench(() => "Hi.", { "suite.yaml": JSON.stringify({ cases }) });
  expect((await b.evaluate("--jobs", "1")).code).toBe(0);
  expect(b.provider.requests[0].raw).not.toMatch(/read_file|write_file/);
  expect(b.provider.requests[1].raw).toMatch(/read_file.*Be brief/);
  expect(b.provider.requests[1].raw).not.toContain("write_file");
});

it("keeps the agent's own mode and authorize", async () => {
  const agent = `export default { workspace: ".", policy: { authorize: ({ tool }) => (tool === "read_file" ? "deny" : undefined) } };`;
  const calls = [
    { tool: "read_file", outcome: "denied" },
    { tool: "write_file", outcome: "denied" },
  ];
  const ofTheCase = { approve: undefined, files: { "a.txt": "A" }, expect: { status: "needs-approval", calls } };
  const replies = [
    [{ call: "read_file", args: { path: "a.txt" } }],
    [{ call: "write_file", args: { path: "b.txt", content: "B" } }],
    "No.",
  ];
  const b = await bench(replies, { "own.mjs": agent, "suite.yaml": suite({ agent: "own.mjs" }, ofTheCase) });
  expect((await b.evaluate()).problems).toEqual([]);
});

it("makes a case of an application's session, which passes once it is given the context", async () => {
  const b = await bench(refunds, FILES);
  const store = sqliteStore(b.home.path("legato.db"));
  const { default: options } = await import(b.path("agent.mjs"));
  const answerers = [{ by: "customer-7" }, { by: "fay", roles: ["finance"] }];
  const onApproval = () => ({ decision: "allow", ...answerers.shift() });
  const runtime = createRuntime({ ...options(), model: b.provider.model(), store, onApproval, env: b.env });
  const principal = { tenant: "shop", user: "customer-7" };
  const given = { session: "s", principal, context: { plan: "gold" }, tools: ["refund"] };
  expect((await runtime.run("Refund 12.", given).result).status).toBe("done");
  await runtime.close();
  await store.close();

  const added = await b.legato("eval", "add", "s", "suite.yaml", "--agent", "agent.mjs", "--tenant", "shop");
  expect([added.code, added.stderr]).toEqual([0, expect.stringContaining("had a context")]);
  expect(b.read("suite.yaml")).toMatch(/workspace: false/);
  expect((await b.evaluate()).code).toBe(1);
  b.put("suite.yaml", `context: { plan: gold }\n${b.read("suite.yaml")}`);
  expect(await b.evaluate()).toMatchObject({ code: 0, problems: [] });
});

it.each([
  [
    "a module that throws",
    "throw new Error('No database.');",
    {},
    /suite.yaml:1: the agent cannot be loaded: No database/,
  ],
  ["no default export", "export const options = {};", {}, /Export createRuntime's options/],
  ["an unknown option", "export default { tool: [] };", {}, /Did you mean tools/],
  ["files without a workspace", "export default {};", { files: { "a.txt": "A" } }, /has no workspace/],
  ["a misspelt forbidden tool", AGENT, { expect: { forbid: "refnud" } }, /Did you mean refund/],
])("refuses %s before any trial", async (_name, agent, ofTheCase, message) => {
  const b = await bench([], { ...FILES, "own.mjs": agent, "suite.yaml": suite({ agent: "own.mjs" }, ofTheCase) });
  expect(await b.legato("eval", "suite.yaml")).toMatchObject({ code: 2, stderr: expect.stringMatching(message) });
});

describeBubblewrap("an agent's confined MCP server", () => {
  const source = (path: string) => join(import.meta.dirname, path);
  const servers = { s: { command: process.execPath, args: ["server.mjs"], sandbox: { read: ["."] } } };
  const files = { hide: ["pay.csv"] };
  const agents = {
    "app/agent.mjs": `import { mcpTools } from ${JSON.stringify(source("../../src/index.ts"))};
      const workspace = import.meta.dirname;
      const tools = [mcpTools({ servers: ${JSON.stringify(servers)}, cwd: workspace, env: { PATH: process.env.PATH } })];
      export default { workspace, tools, policy: ${JSON.stringify({ files })} };`,
    "app/tenant.yaml": JSON.stringify({ mcpServers: servers, files }),
  };

  it.each(Object.keys(agents))("cannot read what the policy of %s or of the organisation hides", async (agent) => {
    const script = 'return ["open.csv", "pay.csv", "plans.csv"].map((name) => fs.readFileSync(name, "utf8"))';
    const b = await bench([[{ call: "mcp__s__run", args: { script } }], "Done."], {
      ...agents,
      "app/server.mjs": readFileSync(source("../mcp/confined-server.mjs")),
      ...{
        "app/open.csv": "in plain sight",
        "app/pay.csv": "the agent's secret",
        "app/plans.csv": "the firm's secret",
      },
      "org.yaml": "files: { hide: [plans.csv] }",
      "suite.yaml": suite({ agent }, { approve: ["mcp__s__run"], expect: { calls: ["mcp__s__run"] } }),
    });
    b.env.LEGATO_ORG_POLICY = b.path("org.yaml");
    expect((await b.evaluate()).problems).toEqual([]);
    expect(b.provider.requests[1].text).toContain("in plain sight");
    expect(b.provider.requests[1].text).not.toContain("'s secret");
  });
});
