import { expect, test } from "vitest";
import { loopback } from "../support/registries.ts";
import { entryOf, market, NOTES, signal } from "./support.ts";

test("declared arguments and variables become inputs, and the server is started with the user's values", async () => {
  const m = await market();
  m.env.OPENAI_API_KEY = "dummy-key";
  m.publish({
    runtimeHint: "npx",
    runtimeArguments: [{ type: "positional", value: "-y" }],
    packageArguments: [
      { type: "positional", value: "--eval={kept}; $(ls)" },
      { type: "named", name: "--stdio" },
      { type: "named", name: "--port", format: "number", default: "80" },
      { type: "named", name: "--writes", format: "boolean" },
      { type: "named", name: "--verbose", format: "boolean" },
      { type: "named", name: "--unset", description: "Left out." },
      { type: "positional", valueHint: "folder", format: "filepath", isRepeated: true, isRequired: true },
    ],
    environmentVariables: [
      { name: "DB", value: "db://{user}@{host}", variables: { user: { isRequired: true }, host: { value: "fixed" } } },
      { name: "COPY", value: `$\{OPENAI_API_KEY}` },
      { name: "OPENAI_API_KEY", isSecret: true },
      { name: "HTTPS_PROXY" },
    ],
  });
  const release = await m.fetch();
  expect(release).toMatchObject({ name: "notes", notes: [expect.stringMatching(/HTTPS_PROXY, which is left out/)] });
  expect(release.inputs).toMatchObject([
    { name: "port", format: "number", default: "80", required: false },
    ...["writes", "verbose", "unset"].map((name) => ({ name })),
    { name: "folder", repeated: true, required: true },
    { name: "user", required: true, secret: false },
    { name: "OPENAI_API_KEY", secret: true },
  ]);

  const entry = entryOf(release, {
    port: "81",
    writes: "false",
    verbose: "true",
    folder: ["./a", "~/b"],
    user: "{port}",
  });
  const { args, env } = JSON.parse((await m.open(entry).list(signal)).tools[0].description);
  const paths = [m.project.path("a"), m.home.path("b")];
  expect(args).toEqual(["--eval={kept}; $(ls)", "--stdio", "--port", "81", "--verbose", ...paths]);
  expect(env).toEqual({ HOME: m.home.root, DB: "db://{port}@fixed", COPY: `$\{OPENAI_API_KEY}` });
  expect(m.installer.describe?.(entry).join("\n")).toMatch(/notes-mcp@1.0.0.*\nRuns,node server.js .* --port 81 /);
});

test.each<[object, RegExp]>([
  [{ identifier: "github:user/repo" }, /not one exact version of an npm package/],
  [{ identifier: "../notes" }, /not one exact version/],
  [{ version: "file:../notes" }, /not one exact version/],
  [{ version: "^1.0.0" }, /not one exact version/],
  [{ runtimeArguments: [{ type: "named", name: "--require", value: "x" }] }, /passes --require to its runtime/],
  [{ runtimeArguments: [{ type: "positional", value: "--registry=x" }] }, /passes --registry=x to its runtime/],
  ...["NODE_OPTIONS", "LD_PRELOAD", "DYLD_INSERT_LIBRARIES", "Path", "npm_config_registry", "BASH_ENV", "A=B"].map(
    (name): [object, RegExp] => [{ environmentVariables: [{ name, value: "x" }] }, /sets the variable .* no server/],
  ),
  [{ registryType: "pypi" }, /published only as pypi\. Legato installs npm packages/],
  [{ transport: { type: "sse", url: "x" } }, /published only as npm over sse/],
  [{ packageArguments: [{ type: "shell" }] }, /not valid, at server.packages.0.packageArguments.0.type/],
])("a package declared with %j is refused before npm is asked", async (declared, line) => {
  const m = await market();
  m.publish(declared);
  await expect(m.fetch()).rejects.toThrow(line);
  expect(m.npm.requests).toEqual([]);
});

test("a remote is reached at its filled address with its headers, and only at a granted host", async () => {
  const m = await market();
  const remote = await loopback((_url, response) => response.writeHead(500).end());
  const variables = { base: { description: "Its address." }, team: {}, key: { isSecret: true } };
  const headers = [
    { name: "Authorization", value: "Bearer {token}", isSecret: true, isRequired: true },
    { name: "X-Extra" },
  ];
  const remotes = [
    { type: "sse", url: "x" },
    { type: "streamable-http", url: "{base}/{team}/mcp?key={key}", variables, headers },
  ];
  m.registry.publish({ name: NOTES.mcpName, remotes });
  const release = await m.fetch();
  expect(release.inputs.map(({ name, secret, required }) => [name, secret, required])).toEqual([
    ["base", false, true],
    ["team", false, true],
    ["key", true, true],
    ["token", true, true],
    ["X-Extra", false, false],
  ]);
  const [settings, secrets] = [
    { base: remote.url, team: "a/b" },
    { key: "k&y", token: "dummy-token" },
  ];
  const ungranted = await m.open(entryOf(release, settings), secrets).list(signal);
  expect(ungranted.problems).toEqual([expect.stringMatching(/a host that was not granted/)]);
  expect(remote.requests).toEqual([]);

  const needs = m.installer.needs?.(release.pin, settings) ?? {};
  expect(needs).toEqual({ hosts: [new URL(remote.url).host] });
  await m.open(entryOf({ ...release, needs }, settings), secrets).list(signal);
  expect(remote.requests[0]).toEqual({ path: "/a%2Fb/mcp?key=k%26y", authorization: "Bearer dummy-token" });
  expect(m.installer.needsSandbox?.(release.pin)).toBe(false);
});

test.each<[object, RegExp]>([
  [{ url: "http://mcp.example/mcp" }, /must be an https:\/\/ URL/],
  [{ url: "file:///etc/passwd" }, /must be an https:\/\/ URL/],
  [{ url: "https://trusted.example@mcp.example/" }, /with no password/],
  [{ url: "https://{key}.example/", variables: { key: { isSecret: true } } }, /a secret in its host/],
  [{ headers: [{ name: "Host", value: "other.example" }] }, /sets the header Host/],
])("a remote declared with %j is refused", async (declared, line) => {
  const m = await market();
  m.registry.publish({
    name: NOTES.mcpName,
    remotes: [{ type: "streamable-http", url: "https://mcp.example/", ...declared }],
  });
  await expect(m.fetch()).rejects.toThrow(line);
});

test("a key that its publisher did not mark as a secret is kept out of the lock all the same", async () => {
  const m = await market();
  m.publish({
    packageArguments: [{ type: "named", name: "--api-key" }],
    environmentVariables: [{ name: "GITHUB_TOKEN" }, { name: "MAX_TOKENS", format: "number" }, { name: "REGION" }],
  });
  const { inputs, notes } = await m.fetch();
  expect(inputs.filter(({ secret }) => secret).map(({ name }) => name)).toEqual(["api-key", "GITHUB_TOKEN"]);
  expect(notes).toEqual([expect.stringMatching(/a secret on its command line/)]);
});
