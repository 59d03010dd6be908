import { expect, test } from "vitest";
import { mcpTools, readMcpConfig } from "../../src/tools/mcp/index.ts";

const read = (content: string | Uint8Array, env = {}) =>
  readMcpConfig({ path: ".mcp.json", bytes: Buffer.from(content) }, env);
const variable = (inside: string) => `\${${inside}}`;
const file = (mcpServers: object) => JSON.stringify({ mcpServers }, null, 2);

test("variables are expanded once, and only credentials are masked", () => {
  const text = file({
    db: {
      command: variable("BIN:-npx"),
      args: [variable("ODD"), 8080, "$PLAIN"],
      env: { DB_PASSWORD: variable("env:PASS"), NODE_ENV: "production" },
    },
    crm: {
      type: "http",
      url: `https://${variable("EMPTY:-crm.example")}/mcp`,
      headers: { Authorization: `Bearer ${variable("T")}`, "X-Api-Key": "dummy-key", Accept: "application/json" },
    },
  });
  const { servers, secrets, warnings } = read(text, {
    ODD: variable("T"),
    PASS: "dummy-pass",
    T: "dummy-token",
    EMPTY: "",
  });
  expect(servers).toMatchObject({
    db: { command: "npx", args: [variable("T"), "8080", "$PLAIN"], env: { DB_PASSWORD: "dummy-pass" } },
    crm: { url: "https://crm.example/mcp", headers: { Authorization: "Bearer dummy-token" } },
  });
  expect(secrets).toEqual({
    "db.DB_PASSWORD": "dummy-pass",
    "crm.Authorization": "dummy-token",
    "crm.X-Api-Key": "dummy-key",
  });
  expect(warnings).toEqual([]);
  expect(() => mcpTools({ servers })).not.toThrow();
});

const clean = file({ a: { command: "é" } });
test.each([
  ["a BOM and CRLF", `\ufeff${clean.replaceAll("\n", "\r\n")}`],
  ["UTF-16", Buffer.from(`\ufeff${clean}`, "utf16le")],
  [
    "another client's keys and comments",
    `// mine\n{ "inputs": [], "servers": { /* on */ "a": { "type": "stdio", "command": "é", "autoApprove": [], },
      "b": { "command": "b", "disabled": true } } }`,
  ],
  ["spaces around a command", file({ a: { command: " é " } })],
  ["no wrapper", '{ "$schema": "x", "a": { "command": "é" } }'],
  ["a wrapper in another spelling", '{ "mcp_servers": { "a": { "command": "é" } } }'],
  ["a wrapper inside an editor's settings", '{ "tabSize": 2, "mcp": { "servers": { "a": { "command": "é" } } } }'],
  ["a command as a list", '{ "mcp": { "a": { "type": "local", "command": ["é"], "environment": {} } } }'],
  [
    "other settings beside the wrapper",
    '{ "mcpServers": { "a": { "command": "é" } }, "mcp": { "allowed": ["a"] }, "hook": { "command": "x" } }',
  ],
])("a file with %s reads like a clean one", (_name, content) => {
  expect(read(content)).toEqual({ servers: { a: { command: "é", args: [], env: {} } }, warnings: [], secrets: {} });
});

test.each([
  ['{\n"mcpServers": {\n"a": {} "b": {}}}', ".mcp.json:3: this is not valid JSON (comma expected)"],
  ["{\n“mcpServers”: {}}", /:2: .* Use straight double quotes/],
  ["```json\n{}\n```", ".mcp.json:1: this is a Markdown fence"],
  ["[]", ".mcp.json:1: the file must hold an object"],
  ['{\n"mcpServers": []}', ".mcp.json:2: mcpServers must be a mapping"],
  ["[".repeat(100_000), "nested more than 32 deep"],
  [" ".repeat(300_000), "over the limit of 256 KB"],
])("broken file %# is refused with its place and cause", (text, message) => {
  expect(() => read(text)).toThrow(message);
});

test.each([
  [{ command: variable("UNSET") }, ".mcp.json:4: the variable UNSET is not set"],
  [{ command: variable("input:key") }, "an editor's input"],
  [{ comand: "x" }, "Did you mean command?"],
  [{}, "it needs a command"],
  [{ command: "x", args: "-y thing" }, "args must be a list"],
  [{ command: "x", env: ["KEY=dummy-secret"] }, "env must be a mapping"],
  [{ command: "x", url: "https://a.example" }, "both a command and a url"],
  [{ type: "sse", url: "https://a.example" }, "SSE transport is not supported"],
  [{ url: "a.example" }, "must start with http"],
  [{ url: "https://me:dummy-secret@a.example" }, "user name or password"],
  [{ url: "https://a.example", headers: { Key: "dummy-secret\nOther: 1" } }, "line break"],
])("the bad server %j is a warning by name, and the rest work", (bad, cause) => {
  const { servers, warnings } = read(file({ bad, good: { command: "x" } }));
  expect(Object.keys(servers)).toEqual(["good"]);
  expect(warnings).toEqual([expect.stringMatching(/^MCP server bad is left out: \.mcp\.json:\d/)]);
  expect(warnings[0]).toContain(cause);
  expect(warnings[0]).not.toContain("dummy-secret");
});

test("without a wrapper, a server may have any name, and one with a mistake is named", () => {
  const servers = { servers: { command: ["x", "-y"], args: ["z"], environment: { A: "1" } }, bad: { comand: "x" } };
  expect(read(JSON.stringify(servers))).toMatchObject({
    servers: { servers: { command: "x", args: ["-y", "z"], env: { A: "1" } } },
    warnings: [expect.stringMatching(/^MCP server bad is left out.*Did you mean command/)],
  });
});

test("an empty file names no servers, and one with servers in the wrong place says so", () => {
  expect(read("")).toEqual({ servers: {}, warnings: [], secrets: {} });
  expect(read('{ "command": "x", "env": {} }').warnings[0]).toContain('List them under "mcpServers"');
});

test.each([
  [{}, "it needs servers"],
  [{ servers: { a: {} } }, "mcpTools.servers.a: it needs a command"],
  [{ servers: {}, idleTimeoutMs: 0 }, "idleTimeoutMs must be a whole number"],
  [{ servers: {}, tools: { echo: {} } }, "mcp__server__tool"],
  [{ servers: {}, tools: { "mcp__*": { risk: "raed" } } }, "Did you mean read?"],
])("the options %j are refused at once", (options, cause) => {
  expect(() => mcpTools(options)).toThrow(
    expect.objectContaining({ code: "usage", message: expect.stringContaining(cause) }),
  );
});
