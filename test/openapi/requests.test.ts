import { createRequire } from "node:module";
import { expect, test } from "vitest";
import { api, bodyOf, documentOf, one } from "./support.ts";

const example = (name: string) => createRequire(import.meta.url).resolve(`@readme/oas-examples/${name}`);
const parameter = (place: string, name: string, more = {}) => ({ in: place, name, schema: {}, ...more });

test("a real document's call has the right path, query and body", async () => {
  const { call, requests } = await api(example("3.0/yaml/petstore.yaml"));
  expect(await call({ status: ["sold", "pending"] }, "findPetsByStatus")).toMatchObject({
    outcome: "ok",
    output: { status: 200, body: { ok: true } },
  });
  await call({ body: { name: "Rex", photoUrls: [] } }, "addPet");
  await call({ petId: 7, body: { name: "a&b é", status: "sold" } }, "updatePetWithForm");
  expect(requests.map(({ method, url, headers, body }) => [method, url, headers["content-type"], body])).toEqual([
    ["GET", "/pet/findByStatus?status=sold&status=pending", undefined, ""],
    ["POST", "/pet", "application/json", '{"name":"Rex","photoUrls":[]}'],
    ["POST", "/pet/7", "application/x-www-form-urlencoded", "name=a%26b%20%C3%A9&status=sold"],
  ]);
});

test("parameters follow their style and explode", async () => {
  const values = ["blue", ["blue", "black"], { R: 100, G: 200 }];
  const cases: [string, string, boolean, string[]][] = [
    ["path", "simple", false, ["blue", "blue,black", "R,100,G,200"]],
    ["path", "simple", true, ["blue", "blue,black", "R=100,G=200"]],
    ["path", "label", false, [".blue", ".blue,black", ".R,100,G,200"]],
    ["path", "label", true, [".blue", ".blue.black", ".R=100.G=200"]],
    ["path", "matrix", false, [";c=blue", ";c=blue,black", ";c=R,100,G,200"]],
    ["path", "matrix", true, [";c=blue", ";c=blue;c=black", ";R=100;G=200"]],
    ["query", "form", false, ["?c=blue", "?c=blue,black", "?c=R,100,G,200"]],
    ["query", "form", true, ["?c=blue", "?c=blue&c=black", "?R=100&G=200"]],
    ["query", "spaceDelimited", false, ["?c=blue", "?c=blue%20black", "?c=R%20100%20G%20200"]],
    ["query", "pipeDelimited", false, ["?c=blue", "?c=blue%7Cblack", "?c=R%7C100%7CG%7C200"]],
    ["query", "deepObject", true, ["?c=blue", "?c%5B0%5D=blue&c%5B1%5D=black", "?c%5BR%5D=100&c%5BG%5D=200"]],
  ];
  const paths = cases.map(([place, style, explode], index) => [
    `/${index}/${place === "path" ? "{c}" : ""}`,
    { get: { operationId: `op${index}`, parameters: [parameter(place, "c", { style, explode })] } },
  ]);
  const { call, requests } = await api(documentOf(Object.fromEntries(paths)));
  for (const index of cases.keys()) for (const c of values) await call({ c }, `op${index}`);
  expect(requests.map(({ url }) => url)).toEqual(
    cases.flatMap((each, index) => each[3].map((end) => `/${index}/${end}`)),
  );
});

test("parameters that share a name each reach their own place", async () => {
  const parameters = [
    ...["path", "query", "header", "cookie"].map((place) => parameter(place, "id")),
    parameter("query", "body"),
    parameter("query", "page[size]"),
    { in: "query", name: "filter", content: { "application/json": { schema: { type: "object" } } } },
  ];
  const { call, requests } = await api(one("post", "/a/{id}", { parameters, ...bodyOf({}) }));
  const ids = { path_id: 1, query_id: 2, header_id: ["3", "4"], cookie_id: "5; admin=1" };
  await call({ ...ids, query_body: "q", page_size: 9, filter: { a: 1 }, body: [1] });
  expect(requests).toMatchObject([
    {
      url: "/a/1?id=2&body=q&page%5Bsize%5D=9&filter=%7B%22a%22%3A1%7D",
      headers: { id: "3,4", cookie: "id=5%3B%20admin%3D1" },
      body: "[1]",
    },
  ]);
});

test("an argument cannot change the path", async () => {
  const { call, requests } = await api(one("get", "/users/{name}/posts"));
  for (const name of ["..", ".", "", "../admin", "a/../../b", "..\\admin", "%2e%2e", "..;x"])
    expect(await call({ name }), name).toMatchObject({
      outcome: "invalid",
      output: expect.stringContaining("name goes into"),
    });
  for (const name of ["a/b", "a?b#c", "@elsewhere", "a..b", "$&{name}"]) await call({ name });
  expect(requests.map(({ url }) => url.split("/")[2])).toEqual([
    "a%2Fb",
    "a%3Fb%23c",
    "%40elsewhere",
    "a..b",
    "%24%26%7Bname%7D",
  ]);
});

test("a slash in an argument cannot lead a server that decodes it to another operation, chosen or not", async () => {
  const paths = {
    "/users/{id}": { get: { operationId: "op" } },
    "/users/{id}/keys/{key}": { get: {} },
    "/users/{id}/ban": { post: {} },
  };
  const { call, requests } = await api(documentOf(paths), { operations: ["op"] });
  for (const id of ["7/keys/1", "7//KEYS/1/", "7%2Fkeys%2F1"])
    expect(await call({ id }), id).toMatchObject({
      outcome: "invalid",
      output: expect.stringContaining("GET /users/{id}/keys/{key}"),
    });
  for (const id of ["team/ann", "7/ban"]) await call({ id });
  expect(requests.map(({ url }) => url)).toEqual(["/users/team%2Fann", "/users/7%2Fban"]);
});

test("an argument cannot set another header or parameter", async () => {
  const parameters = [
    ...["X-Note", "Host", "X-HTTP-Method-Override", "Content-Length"].map((name) => parameter("header", name)),
    ...["filter", "owner"].map((name) => parameter("query", name)),
    parameter("query", "next", { allowReserved: true }),
  ];
  const { call, requests } = await api(one("get", "/a", { parameters }));
  const refused = [
    { "X-Note": "a\r\nX-Admin: 1" },
    { Host: "b" },
    { "X-HTTP-Method-Override": "DELETE" },
    { filter: { owner: "b" } },
    { filter: { _method: "DELETE" } },
  ];
  for (const args of refused) expect((await call(args)).outcome).toBe("invalid");
  await call({ next: "/a?b&owner=c#d" });
  expect(requests.map(({ url }) => url)).toEqual(["/a?next=/a?b%26owner%3Dc%23d"]);
});

test("a default is not sent, so changing one field leaves the others alone", async () => {
  const properties = { name: { type: "string" }, private: { type: "boolean", default: false } };
  const { call, requests } = await api(one("patch", "/repo", bodyOf({ type: "object", properties })));
  await call({ body: { name: "b" } });
  expect(requests[0].body).toBe('{"name":"b"}');
});

test("a long id keeps its digits on the way out and back", async () => {
  const parameters = [parameter("path", "id", { schema: { type: "integer", format: "int64" } })];
  const answer = (response) => response.end('{"id": 9007199254740993}');
  const { call, requests } = await api(one("get", "/a/{id}", { parameters }), { answer });
  expect((await call({ id: 2 ** 53 + 2 })).outcome).toBe("invalid");
  expect((await call({ id: "abc" })).outcome).toBe("invalid");
  expect((await call({ id: "9007199254740993" })).output).toMatchObject({ body: '{"id": 9007199254740993}' });
  expect(requests.map(({ url }) => url)).toEqual(["/a/9007199254740993"]);
});

test("a multipart body carries fields, JSON and files", async () => {
  const properties = { note: { type: "string" }, meta: { type: "object" }, file: { type: "string", format: "binary" } };
  const { call, requests } = await api(one("post", "/up", bodyOf({ properties }, "multipart/form-data")));
  const file = { filename: 'a"\r\n.bin', content: "AP8=", encoding: "base64" };
  await call({ body: { note: "one\ntwo", meta: { a: 1 }, file } });
  const form = await new Response(requests[0].bytes, {
    headers: { "content-type": requests[0].headers["content-type"] },
  }).formData();
  expect([form.get("note"), form.get("meta")]).toEqual(["one\ntwo", '{"a":1}']);
  expect([...new Uint8Array(await (form.get("file") as File).arrayBuffer())]).toEqual([0, 255]);
});

test("a form's fields follow their encoding, and other bodies are sent as text", async () => {
  const form = bodyOf({ type: "object" }, "application/x-www-form-urlencoded", {
    encoding: { card: { style: "deepObject" } },
  });
  const { call, requests } = await api(
    documentOf({
      "/a": {
        post: { operationId: "op", ...form },
        put: { operationId: "xml", ...bodyOf({ type: "object" }, "application/xml") },
      },
    }),
  );
  await call({ body: { card: { to: { zip: 1 } }, tags: ["a", "b"], meta: { a: 1 } } });
  await call({ body: "<a/>" }, "xml");
  expect(decodeURIComponent(requests[0].body)).toBe('card[to][zip]=1&tags=a&tags=b&meta={"a":1}');
  expect(requests[1]).toMatchObject({ body: "<a/>", headers: { "content-type": "application/xml" } });
});
