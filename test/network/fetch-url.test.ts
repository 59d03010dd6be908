import { createServer as createTlsServer } from "node:tls";
import { brotliCompressSync, deflateSync, gzipSync } from "node:zlib";
import iconv from "iconv-lite";
import { describe, expect, test, vi } from "vitest";
import { listen, PUBLIC, serve, webOn } from "./world.ts";

const PAGE = { url: "http://a.test/docs/page" };

async function fetched(body: string | Buffer, headers = {}, options = {}, status = 200): Promise<string> {
  return webOn(await serve((_, response) => response.writeHead(status, headers).end(body)), options).call(
    "fetch_url",
    PAGE,
  );
}
const typed = (type: string) => ({ "content-type": type });

/** `?to=` redirects there, `/loop` to itself, and anything else answers with what was asked. */
const redirector = () =>
  serve(({ url = "", headers }, response) => {
    const location = url === "/loop" ? url : new URL(url, "http://a.test").searchParams.get("to");
    if (location) response.writeHead(302, { location }).end();
    else response.end(`at ${headers.host}${url}`);
  });
const via = (to: string, from = "http://a.test") => ({ url: `${from}/?to=${encodeURIComponent(to)}` });

describe("what may be fetched", () => {
  test("the effect names the host as policy spells it", async () => {
    const { tool, tools } = webOn(await redirector());
    const hosts = ["https://Bücher.test./x", "http://0x7f.1:81", "http://[0::1]"].map(
      (url) => tool("fetch_url").effects({ url })[0].host,
    );
    expect(hosts).toEqual(["xn--bcher-kva.test:443", "127.0.0.1:81", "[::1]:80"]);
    expect(tools).toMatchObject([{ name: "fetch_url", risk: "network", feedback: "informative", recovery: "repeat" }]);
  });

  test.each([
    ["a.test/page", "not valid"],
    ["http://a..test/", "not valid"],
    ["file:///notes.txt", "Only http and https"],
    ["http://ada:dummy@a.test/", "user name or password"],
    [`http://a.test/${"x".repeat(9000)}`, "longer than"],
  ])("a bad URL is invalid (%#)", async (url, why) => {
    expect(await webOn(await redirector()).call("fetch_url", { url })).toMatch(new RegExp(`^invalid: .*${why}`));
  });

  test("an approved name may not lead to a private address, but an approved address may be one", async () => {
    const { call, network } = webOn(await redirector(), { names: { "a.test": ["10.0.0.7"] } });
    expect(await call("fetch_url", PAGE)).toMatch(/^denied: a.test leads to the private address 10.0.0.7/);
    expect(network.dialled).toEqual([]);
    expect(await call("fetch_url", { url: "http://10.0.0.7/x#part" })).toBe("at 10.0.0.7/x");
  });

  test("a loopback server is reached over the real network, as the call's principal", async () => {
    const server = await redirector();
    const hostAccess = vi.fn(() => "unlisted");
    const { call } = webOn(server, { network: undefined, boundaries: { hostAccess } });
    expect(await call("fetch_url", { url: `http://localhost:${server.port}/` })).toBe(`at localhost:${server.port}/`);
    expect(hostAccess).toHaveBeenCalledWith("localhost", server.port, { user: "ada" });
  });

  test("https speaks TLS under the host's name, and a failed handshake is a plain failure", async () => {
    const names: string[] = [];
    const SNICallback = (name, done) => names.push(name) && done(new Error("no certificate"));
    const { call, network } = webOn(await listen(createTlsServer({ SNICallback })));
    expect(await call("fetch_url", { url: "https://A.test./" })).toMatch(
      /^failed: The connection to a.test:443 failed/,
    );
    expect([names, network.dialled]).toEqual([["a.test"], [`${PUBLIC} 443`]]);
  });
});

describe("redirects", () => {
  test("are followed to the same host and to listed ones, which are recorded", async () => {
    const { call, run } = webOn(await redirector(), { listed: ["b.test"] });
    expect(await call("fetch_url", via("/next"))).toBe("[Redirected to http://a.test/next ]\nat a.test/next");
    expect(await run("fetch_url", via("//B.test/x"))).toMatchObject({
      output: expect.stringContaining("at b.test/x"),
      sideEffects: [{ kind: "network", host: "b.test:80" }],
    });
  });

  test("are followed from http to https on the same host", async () => {
    const { call, network } = webOn(await redirector());
    await call("fetch_url", via("https://a.test/"));
    expect(network.dialled).toEqual([`${PUBLIC} 80`, `${PUBLIC} 443`]);
  });

  test.each([
    ["http://c.test/x", /^\[The page redirects to another host. To go on, fetch http:\/\/c.test\/x /],
    ["http://a.test:5432/", /To go on, fetch http:\/\/a.test:5432/],
    ["http://167772167/", /To go on, fetch http:\/\/10.0.0.7\//],
    ["http://bad.test/", /^denied: The page redirects to bad.test:80/],
    ["http://inner.test/", /^denied: inner.test leads to the private address/],
    ["file:///notes.txt", /^failed: The page redirects to a URL that cannot be followed/],
    ["http://ada:dummy@a.test/", /^failed: .*user name or password/],
  ])("stop before %s", async (target, answer) => {
    const policy = { listed: ["inner.test"], denied: ["bad.test"], names: { "inner.test": ["10.0.0.7"] } };
    const { call, network } = webOn(await redirector(), policy);
    expect(await call("fetch_url", via(target))).toMatch(answer);
    expect(network.dialled).toHaveLength(1);
  });

  test("do not reach a private address that the same name gives on the second look-up", async () => {
    const { call, network } = webOn(await redirector());
    const answers = [[PUBLIC], ["10.0.0.7"]];
    network.resolve = async () => answers.shift();
    expect(await call("fetch_url", via("/next"))).toMatch(/^denied: .*private address/);
    expect(network.dialled).toEqual([`${PUBLIC} 80`]);
  });

  test("are bounded", async () => {
    const { call, network } = webOn(await redirector());
    expect(await call("fetch_url", { url: "http://a.test/loop" })).toMatch(/^failed: .*after 10 redirects/);
    expect(network.dialled).toHaveLength(11);
  });
});

describe("what the model reads", () => {
  test("HTML becomes text with whole links", async () => {
    const html = `<!doctype html><title>Tea &amp; cake</title><style>p{}</style><script>let unseen</script>
      <h2>Menu</h2><p>See <a href="../more?a=1">more</a>, <a href="#top">top</a> and <a href="javascript:go()">go</a>.
      <img src="data:image/png;base64,AAAA" alt="A pot"></p><p hidden>unseen</p><ul><li>one<li>two</ul>
      <pre>if x:\n  y</pre><table><tr><th>Tea<th>Price<tr><td>green<td>3</table>`;
    expect((await fetched(html, typed("text/html"))).split(/\n+/)).toEqual([
      "Tea & cake",
      "## Menu",
      "See more [http://a.test/more?a=1], top and go. A pot",
      " * one",
      " * two",
      "if x:",
      "  y",
      "| Tea | Price",
      "| green | 3",
    ]);
  });

  test("other text is left as it is", async () => {
    expect(await fetched('{"a": "<b>"}', typed("application/json"))).toBe('{"a": "<b>"}');
    expect(await fetched("")).toBe("[The page has no text.]");
    expect(await fetched("", { "content-encoding": "gzip" }, {}, 204)).toBe("[The page has no text.]");
  });

  test.each([
    ["€ “x”", iconv.encode("€ “x”", "windows-1252"), "text/plain; charset=ISO-8859-1"],
    ["汉字", iconv.encode("汉字", "gbk"), 'text/plain; charset="gb2312"'],
    ["日本語", iconv.encode("<meta charset=shift_jis>日本語", "shift_jis"), "text/html"],
    ["汉字", iconv.encode("汉字", "utf-16le"), "text/plain; charset=utf-16"],
    ["é", iconv.encode("\ufeffé", "utf-16be"), "text/plain; charset=utf-8"],
    ["é", Buffer.from("\ufeffé"), "text/plain; charset=latin1"],
    ["é", Buffer.from("é"), "text/plain; charset=nonsense"],
  ])("%s is decoded (%#)", async (text, bytes, type) => {
    expect(await fetched(bytes, typed(type))).toBe(text);
  });

  test.each([
    ["GIF89a", "image/gif"],
    ["%PDF-1.7", "application/octet-stream"],
    ["\x7fELF\0\0\x01\0\0\0\0", "text/plain; charset=utf-8"],
  ])("binary is refused (%#)", async (body, type) => {
    expect(await fetched(body, typed(type))).toMatch(/^failed: The answer is binary/);
  });

  test("an error status is a failure with the page's words", async () => {
    expect(await fetched("<p>No such\npage</p>", typed("text/html"), {}, 404)).toBe(
      "failed: The server answered 404: No such page",
    );
  });
});

describe("bounds", () => {
  test.each([
    ["identity", (text: string) => text],
    ["gzip", gzipSync],
    ["deflate", deflateSync],
    ["br", brotliCompressSync],
  ])("a body in %s is read up to the limit, counted after decompression", async (coding, compress) => {
    const read = (text: string) => fetched(compress(text), { "content-encoding": coding }, { limits: { bytes: 1000 } });
    expect(await read("a".repeat(1000))).toBe("a".repeat(1000));
    expect(await read("a".repeat(500_000))).toMatch(/^a{1000}\n\[Only the first .* were read.\]$/);
  });

  test("a body that is damaged or breaks off is a failure", async () => {
    expect(await fetched("plain", { "content-encoding": "gzip" })).toMatch(/^failed: /);
    expect(await fetched("plain", { "content-encoding": "lzma" })).toMatch(/^failed: .*compressed as lzma/);
    expect(await fetched("half", { "content-length": 100, connection: "close" })).toMatch(/^failed: /);
  });

  test("a slow server meets the deadline, and a cancel hangs up", async () => {
    const stop = new AbortController();
    const slow = await serve((_, response) => response.write("start"));
    expect(await webOn(slow, { limits: { timeMs: 100 } }).call("fetch_url", PAGE)).toMatch(/^failed: No whole answer/);
    const silent = await serve(() => stop.abort());
    expect(await webOn(silent).call("fetch_url", PAGE, stop.signal)).toMatch(/^failed: The request was stopped/);
    await vi.waitUntil(() => slow.sockets.size + silent.sockets.size === 0, 10_000);
  });

  test("deep nesting is cut off, and HTML that would take minutes is given up on", async () => {
    expect(await fetched(`top${"<div>".repeat(5000)}deep`, typed("text/html"))).toMatch(/^top/);
    const endless = "<b>".repeat(1_500_000);
    expect(await fetched(endless, typed("text/html"), { limits: { conversionMs: 50 } })).toMatch(
      /^failed: .*too intricate/,
    );
  });
});
