import { readFileSync } from "node:fs";
import { createRequire } from "node:module";
import { expect, test } from "vitest";
import { lockedTools } from "../../src/index.ts";
import { cliHarness } from "../support/cli.ts";
import { temporaryFolder } from "../support/harness.ts";
import { documentOf, json, mock } from "./support.ts";

const petstore = readFileSync(
  createRequire(import.meta.url).resolve("@readme/oas-examples/3.0/yaml/petstore.yaml"),
  "utf8",
);

test("a real document is added, and a scripted model's calls reach the API with the saved key", async () => {
  const server = await mock((response, { headers }) => json(response, { seen: headers.api_key }));
  const calls = [
    { call: "api__petstore__getPetById", args: { petId: 7 } },
    { call: "api__petstore__findPetsByStatus", args: { status: ["sold", "pending"] } },
    { call: "api__petstore__addPet", args: { body: { name: "Rex", photoUrls: [] } } },
  ];
  const { legato, run, read, told } = await cliHarness([calls, "Done."], {
    files: {
      "petstore.yaml": petstore,
      "rules.yaml": "rules: [{ id: pets, tool: api__petstore__*, decision: allow }]",
    },
  });
  const flags = ["--set", `baseUrl=${server.url}/v2`, "--set", "tags=pet", "--secret", "API_KEY", "--yes"];
  const added = await legato(["tools", "add", "./petstore.yaml", ...flags], { env: { API_KEY: "dummy-pet-key" } });
  expect(added.stdout).toContain("with 8 tools");
  expect(added.stdout).toContain(server.host);

  const ran = await run(["--policy", "rules.yaml"]);
  expect(ran.outcomes()).toEqual(["ok", "ok", "ok"]);
  expect(server.requests.map(({ method, url, body, headers }) => [method, url, body, headers.api_key]).sort()).toEqual([
    ["GET", "/v2/pet/7", "", "dummy-pet-key"],
    ["GET", "/v2/pet/findByStatus?status=sold&status=pending", "", undefined],
    ["POST", "/v2/pet", '{"name":"Rex","photoUrls":[]}', undefined],
  ]);
  expect(added.stdout + read("legato.lock") + ran.stdout + told(1)).not.toContain("dummy-pet-key");
});

test("a changed file holds its tools until an update has shown the new tools and host", async () => {
  const [first, second] = [await mock(), await mock()];
  const text = (url: string, paths: object) => JSON.stringify(documentOf(paths, { servers: [{ url }] }), null, 2);
  const before = text(first.url, { "/a": { get: {}, trace: {} } });
  const { legato, put } = await cliHarness([], { files: { "shop.json": before } });
  expect((await legato(["tools", "add", "./shop.json", "--yes"])).stderr).toContain("Left out TRACE /a");
  const list = async () => Object.values(await legato(["tools", "list"])).join();

  put("shop.json", before.replaceAll("\n", "\r\n"));
  expect(await list()).toContain("api__shop__get_a");
  put("shop.json", text(second.url, { "/a": { get: {}, delete: {} } }));
  expect(await list()).toContain("shop.json has changed since it was locked");
  expect((await legato(["tools", "outdated"])).stdout).toContain("the document has changed");
  const { stdout } = await legato(["tools", "update", "shop", "--yes"]);
  for (const news of ["api__shop__delete_a", second.host]) expect(stdout).toContain(news);
  expect(await list()).toContain("api__shop__delete_a");
});

test("a URL keeps the tools that were pinned, and a machine that downloads another document holds them", async () => {
  let paths: object = { "/a": { get: {} } };
  const server = await mock((response) => json(response, documentOf(paths)));
  const { legato, path } = await cliHarness();
  expect((await legato(["tools", "add", `${server.url}/openapi.json`, "--yes"])).code).toBe(0);
  paths = { "/b": { get: {} } };
  const [elsewhere] = lockedTools({ file: path("legato.lock"), env: { LEGATO_HOME: temporaryFolder().root } });
  expect(await elsewhere.list(new AbortController().signal)).toMatchObject({
    tools: [],
    missing: [expect.stringContaining("has changed")],
  });
  expect((await legato(["tools", "list"])).stdout).toContain("api__shop__get_a");
});
