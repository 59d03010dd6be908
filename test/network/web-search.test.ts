import { text } from "node:stream/consumers";
import { expect, test } from "vitest";
import { serve, webOn } from "./world.ts";

const KEY = "dummy-key-1234";
const env = { BRAVE_API_KEY: KEY, TAVILY_API_KEY: `${KEY}\n`, OWN_KEY: KEY, BAD_KEY: `${KEY}\r\nX: y` };
const hit = { title: "Tea", url: "https://tea.test/" };

async function service(search, answer: unknown, status = 200, headers = {}, options = {}) {
  const requests: unknown[] = [];
  const server = await serve(async (request, response) => {
    requests.push({ method: request.method, url: request.url, headers: request.headers, body: await text(request) });
    response.writeHead(status, headers).end(typeof answer === "string" ? answer : JSON.stringify(answer));
  });
  const web = webOn(server, { env, search: { url: "http://search.test", ...search }, ...options });
  return { ...web, requests, search: (query = "tea & cake") => web.call("web_search", { query }) };
}

test.each([
  [
    "searxng",
    { results: [{ ...hit, content: "Green & black" }] },
    { method: "GET", url: "/search?q=tea+%26+cake&format=json" },
  ],
  [
    "brave",
    { type: "search", web: { results: [{ ...hit, description: "<strong>Green</strong> &amp; black" }] } },
    { method: "GET", url: "/res/v1/web/search?q=tea+%26+cake&count=8", headers: { "x-subscription-token": KEY } },
  ],
  [
    "tavily",
    { results: [null, { title: "no address" }, { ...hit, content: "Green &\nblack" }] },
    {
      method: "POST",
      url: "/search",
      headers: { authorization: `Bearer ${KEY}`, "content-type": "application/json" },
      body: '{"query":"tea & cake","max_results":8}',
    },
  ],
])("%s is asked in its own format", async (backend, answer, request) => {
  const { search, requests } = await service({ backend }, answer);
  expect(await search()).toBe("Tea\nhttps://tea.test/\nGreen & black");
  expect(requests).toMatchObject([request]);
});

test("the effect names the backend's host", async () => {
  const hostOf = async (search) => (await service(search, {})).tool("web_search").effects({ query: "q" });
  expect(await hostOf({ backend: "brave", url: undefined })).toEqual([
    { kind: "network", host: "api.search.brave.com:443" },
  ]);
  expect(await hostOf({ backend: "tavily", url: undefined })).toEqual([
    { kind: "network", host: "api.tavily.com:443" },
  ]);
  expect(await hostOf({ backend: "searxng" })).toEqual([{ kind: "network", host: "search.test:80" }]);
});

test("the user's own instance may be at a private address and under a path, unless policy denies it", async () => {
  const settings = { backend: "searxng", url: "http://search.test/sx/search/" };
  const answer = { results: Array(30).fill(hit) };
  const { search, requests } = await service(settings, answer, 200, {}, { names: { "search.test": ["10.0.0.7"] } });
  expect((await search("q")).split("\n\n")).toHaveLength(8);
  expect(requests).toMatchObject([{ url: "/sx/search?q=q&format=json" }]);
  expect(await (await service(settings, answer, 200, {}, { denied: ["search.test"] })).search()).toMatch(/^denied/);
});

test.each([
  [{}, { results: [{ ...hit, content: `${"x".repeat(490)}${KEY}` }] }, 200, /x\[key\]$/],
  [{}, { detail: `${KEY} is wrong` }, 401, /^failed: .*401.*key in TAVILY_API_KEY/],
  [{}, `${KEY} broke us`, 500, /^failed: The server answered 500/],
  [{}, KEY, 200, /^failed: .*no results list/],
  [{}, { error: KEY }, 200, /^failed: .*no results list/],
  [{}, "", 307, /^failed: The search service redirects/],
  [{ keyVariable: "UNSET" }, "", 200, /^failed: .*must set UNSET/],
  [{ keyVariable: "BAD_KEY" }, "", 200, /^failed: .*must correct BAD_KEY/],
  [{ backend: "searxng", keyVariable: "OWN_KEY" }, "", 403, /^failed: .*add json to search.formats/],
  [{ backend: "brave" }, { type: "search" }, 200, /^No results/],
])("each answer is explained, and none shows the key (%#)", async (settings, answer, status, expected) => {
  const { search, requests } = await service({ backend: "tavily", ...settings }, answer, status, {
    location: `/${KEY}`,
  });
  const said = await search();
  expect(said).toMatch(expected);
  expect(said).not.toContain("dummy");
  expect(requests.length).toBeLessThan(2);
});

test("a bad query or bad settings get one line", async () => {
  const { search } = await service({ backend: "tavily" }, {});
  for (const query of [" ", "q".repeat(401)]) expect(await search(query)).toMatch(/^invalid: .*1 to 400/);
  await expect(service({ backend: "constructor" }, {})).rejects.toThrow("Use one of searxng, brave, tavily.");
  await expect(service({ backend: "searxng", url: undefined }, {})).rejects.toThrow("Set its url.");
  await expect(service({ backend: "searxng", url: "ftp://search.test" }, {})).rejects.toThrow("Only http and https");
});
