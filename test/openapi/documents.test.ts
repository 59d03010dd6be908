import { readdirSync } from "node:fs";
import { createRequire } from "node:module";
import { dirname, join } from "node:path";
import { Ajv2020 } from "ajv/dist/2020.js";
import { expect, test } from "vitest";
import { openApiTools } from "../../src/index.ts";
import { harness, temporaryFolder } from "../support/harness.ts";
import { api, bodyOf, documentOf, listed, mock, one } from "./support.ts";

const examples = dirname(createRequire(import.meta.url).resolve("@readme/oas-examples/package.json"));
const ref = (name: string) => ({ $ref: `#/components/schemas/${name}` });
const taking = (schema: object, schemas = {}) => one("post", "/a", bodyOf(schema), { components: { schemas } });
const many = (count: number, operation = {}) =>
  Object.fromEntries(
    Array.from({ length: count }, (_, n) => [
      `/r${n}`,
      { post: { operationId: `op${n}`, tags: [`t${n % 100}`], ...operation } },
    ]),
  );
const saved = (content: string | Uint8Array) => temporaryFolder({ "api.yaml": content }).path("api.yaml");
/** Each schema names the next ten times. */
const exponential = Object.fromEntries(
  Array.from({ length: 30 }, (_, n) => [
    `S${n}`,
    { properties: Object.fromEntries([..."abcdefghij"].map((key) => [key, n < 29 ? ref(`S${n + 1}`) : {}])) },
  ]),
);

test("every published example gives valid, unique names and plain, valid schemas", async () => {
  const ajv = new Ajv2020({ strict: false });
  let count = 0;
  for (const folder of ["3.0/json", "3.1/json"]) {
    for (const file of readdirSync(join(examples, folder)).filter((name) => /(?<!webhooks)\.json$/.test(name))) {
      const { tools, schemas, problems } = await listed(join(examples, folder, file));
      expect(
        problems.filter((problem) => !/TRACE|another server/.test(problem)),
        file,
      ).toEqual([]);
      expect(new Set(tools.map(({ name }) => /^[\w-]{1,64}$/.exec(name)[0])).size).toBe(tools.length);
      expect(
        schemas.filter((schema) => !ajv.validateSchema(schema) || JSON.stringify(schema).includes('"$ref"')),
      ).toEqual([]);
      count += tools.length;
    }
  }
  expect(count).toBeGreaterThan(400);
});

test("read-only fields are left out, null is allowed where it is said to be, and allOf is merged", async () => {
  const Base = {
    required: ["id", "name"],
    additionalProperties: false,
    properties: { id: { type: "integer", readOnly: true }, name: { type: "string" } },
  };
  const properties = {
    size: { type: "string", enum: ["s"], nullable: true },
    age: { type: ["number", "null"], minimum: "0", exclusiveMinimum: true },
  };
  const { schemas } = await listed(taking({ allOf: [ref("Base"), { properties }] }, { Base }));
  expect(schemas[0].properties.body).toEqual({
    type: "object",
    required: ["name"],
    properties: {
      name: { type: "string" },
      size: { type: ["string", "null"], enum: ["s", null] },
      age: { type: ["number", "null"], exclusiveMinimum: 0 },
    },
  });
});

test("a schema that holds itself takes a value of any depth", async () => {
  const Node = {
    type: "object",
    properties: { name: { type: "string" }, children: { type: "array", items: ref("Node") } },
  };
  const { call, requests } = await api(taking(ref("Node"), { Node }));
  const body = { children: [{ children: [{ name: "leaf" }] }] };
  expect((await call({ body: { name: {} } })).outcome).toBe("invalid");
  await call({ body });
  expect(requests.map((request) => JSON.parse(request.body))).toEqual([body]);
});

test("references that multiply are cut short, and refused if there are too many of them", async () => {
  const { schemas } = await listed(taking(ref("S0"), exponential));
  expect(schemas[0].properties.body.properties.a.properties.a).toEqual({ type: "object" });
  const { problems } = await listed(
    documentOf(many(1000, bodyOf(ref("S0"))), { components: { schemas: exponential } }),
  );
  expect(problems).toEqual([expect.stringContaining("too large to write out for every operation. Choose some")]);
});

test("no reference is fetched or read, and only the operations that need one are left out", async () => {
  const server = await mock();
  const references = [
    `${server.url}/pet.json`,
    saved("type: string"),
    "#/nowhere",
    "#/components/schemas/A",
    "#/components/schemas/Far",
  ];
  const paths = Object.fromEntries(references.map(($ref, n) => [`/r${n}`, { post: bodyOf({ $ref }) }]));
  const schemas = { A: ref("B"), B: ref("A"), Far: { $ref: references[0] } };
  const good = { get: { responses: { 200: { $ref: references[0] } } } };
  const { names, problems } = await listed(documentOf({ ...paths, "/good": good }, { components: { schemas } }));
  expect(names).toEqual(["get_good"]);
  expect(problems.join("\n")).toMatch(
    /r0, POST \/r4: it refers to http.*never read.*\n.*r1: it refers.*\n.*r2: .*leads nowhere.*\n.*r3: .*only to itself/,
  );
  expect(server.requests).toEqual([]);
});

const aliases = Array.from({ length: 30 }, (_, n) => `a${n + 1}: &a${n + 1} [*a${n}, *a${n}, *a${n}]`).join("\n");
test.each([
  ["stands for over 5,000,000 values", `openapi: 3.1.0\na0: &a0 [1]\n${aliases}`],
  ["holds itself", "openapi: 3.1.0\npaths: &a\n  /a: *a"],
  ["levels deep", `{"openapi":"3.1.0","a":${"[".repeat(50_000)}${"]".repeat(50_000)}}`],
  ["is a Swagger 2 document. Convert it", "swagger: '2.0'"],
  ["is OpenAPI 4.0.0", "openapi: 4.0.0"],
  ["has no openapi field", "name: a"],
  ["is a web page", "<!doctype html>"],
  ["is not valid JSON or YAML", '{"openapi": "3.0.0"'],
  ["has no operations", "openapi: 3.0.0\npaths: 3"],
])("a bad document gets one line: %s", async (problem, text) => {
  const { tools, problems } = await listed(saved(text));
  expect([tools, problems]).toEqual([[], [expect.stringContaining(problem)]]);
  expect(problems[0]).not.toContain("\n");
});

test("YAML with anchors reads the same however it was saved", async () => {
  const text =
    "openapi: 3.0\nx-id: &id {in: query, name: id}\npaths:\n  /a:\n    get:\n      summary: Café\n      parameters: [{<<: *id, required: true}]\n";
  const windows = `\ufeff${text.replaceAll("\n", "\r\n")}`;
  for (const content of [text, windows, Buffer.from(windows, "utf16le")]) {
    const { tools, schemas } = await listed(saved(content));
    expect([tools[0].description, schemas[0].required]).toEqual(["GET /a\nCafé", ["id"]]);
  }
});

test("a document at a URL is where its relative server starts, and may not redirect to another host", async () => {
  const document = JSON.stringify(one("get", "/a", {}, { servers: [{ url: "v1" }] }));
  const server = await mock((response) => response.end(document));
  await (await api(`${server.url}/api/openapi.json`, { baseUrl: undefined })).call();
  const mover = await mock((response) => response.writeHead(302, { location: server.url }).end());
  expect((await listed(`${mover.url}?token=dummy`)).problems).toEqual([
    expect.stringMatching(/^[^?]*It redirects to http/),
  ]);
  expect(server.requests.map(({ url }) => url)).toEqual(["/api/openapi.json", "/api/v1/a"]);
});

test("names depend on neither the document's order nor the choice of operations", async () => {
  const ids = ["repos/get", "repos.get", "x".repeat(200), "列出", "lïst"];
  const paths = ids.map((operationId, n) => [`/r${n}`, { get: { operationId } }]);
  const { names } = await listed(documentOf(Object.fromEntries(paths)));
  expect(names.join()).toMatch(/^repos_get_(\w{8}),repos_get_(?!\1)\w{8},x{44}_\w{8},\w{8},list$/);
  expect((await listed(documentOf(Object.fromEntries(paths.toReversed())))).names).toEqual(names.toReversed());
  expect((await listed(documentOf(Object.fromEntries(paths)), { operations: ["repos/get"] })).names).toEqual([
    names[0],
  ]);
});

test("operations are chosen by tag or name, and must be where there are too many", async () => {
  const document = documentOf(many(5001));
  expect((await listed(document)).problems[0]).toContain("gives 5,001 operations, and the limit is 5,000. Choose some");
  expect((await listed(document, { tags: ["t7"], operations: ["op1", "op499*"] })).names).toHaveLength(50 + 1 + 11);
  expect((await listed(document, { operations: ["po1"] })).problems[0]).toContain(
    "has no operation po1. Did you mean op1?",
  );
});

test("a model finds one of thousands of operations and calls it", async () => {
  const server = await mock();
  const document = documentOf({ ...many(3000), "/refunds": { get: { operationId: "listRefunds" } } });
  const { run, provider, told } = await harness(
    [
      [{ call: "find_tools", args: { query: "refunds" } }],
      [{ call: "call_tool", args: { name: "api__shop__listRefunds", arguments: {} } }],
      "Done.",
    ],
    { tools: [openApiTools({ name: "shop", document, baseUrl: server.url })], onApproval: () => true },
  );
  expect((await run()).outcomes).toEqual(["ok", "ok"]);
  expect(JSON.stringify(provider.requests[0].raw)).toContain("Search 3001 more tools by keyword, from shop.");
  expect(told(1)).toContain("api__shop__listRefunds");
  expect(server.requests.map(({ url }) => url)).toEqual(["/refunds"]);
});

test("variants that inherit from their union, and lists that nothing could satisfy, still take good values", async () => {
  const Pet = { oneOf: [ref("Cat"), ref("Dog")], properties: { tags: { type: "array", enum: ["a"] } } };
  const variant = (kind: string) => ({
    allOf: [ref("Pet"), { properties: { kind: { const: kind }, code: { type: "string", enum: [1] } } }],
  });
  const { call } = await api(taking(ref("Pet"), { Pet, Cat: variant("cat"), Dog: variant("dog") }));
  expect((await call({ body: { kind: "dog", code: "1", tags: ["a"] } })).outcome).toBe("ok");
  expect((await call({ body: { kind: "fox" } })).outcome).toBe("invalid");
});
