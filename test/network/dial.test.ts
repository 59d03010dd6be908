import { once } from "node:events";
import { createServer } from "node:http";
import { Socket } from "node:net";
import { expect, test } from "vitest";
import { dial } from "../../src/workspace/network/dial.ts";
import { listen, listing, PUBLIC, serve, standIn } from "./world.ts";

async function attempt(host: string, network, options = {}): Promise<string> {
  const defaults = { access: listing(["a.test"]), protocol: "https:", env: {}, signal: new AbortController().signal };
  return dial({ host, port: 443 }, { ...defaults, network, ...options }).then(
    (socket) => socket.destroy() && "ok",
    (error) => `${error.outcome}: ${error.message}`,
  );
}
const world = async (names = {}) => standIn((await serve(() => {})).port, names);

test("a name is resolved once, and only an address that passed is dialled", async () => {
  const network = await world({ "a.test": ["10.0.0.7", PUBLIC] });
  expect(await attempt("a.test", network)).toBe("ok");
  expect(network).toMatchObject({ lookedUp: ["a.test"], dialled: [`${PUBLIC} 443`] });
});

test("a host that is unlisted or denied is not even looked up", async () => {
  const network = await world();
  expect(await attempt("b.test", network)).toMatch(/^denied: b.test:443 is not an allowed host/);
  const denied = { access: listing([], ["b.test"]), standing: "approved" };
  expect(await attempt("b.test", network, denied)).toMatch(/^denied: Policy denies/);
  expect(network).toMatchObject({ lookedUp: [], dialled: [] });
});

test.each([
  [PUBLIC, [], [PUBLIC], false],
  ["10.0.0.7", [], [], false],
  ["10.0.0.7", ["10.0.0.7"], [], true],
  ["10.0.0.7", ["10.0.0.7 80"], [], false],
  ["10.0.0.7", ["localhost"], [], false],
  ["127.0.0.1", [], [], false],
  ["127.0.0.1", ["localhost"], [], true],
  ["127.0.0.1", ["localhost"], ["127.0.0.1"], false],
  ["::1", ["localhost 443"], [], true],
  ["0.0.0.0", ["localhost"], [], false],
  ["::ffff:127.0.0.1", [], [], false],
])("a listed name at %s, with %j listed and %j denied, passes: %s", async (address, listed, denied, passes) => {
  const network = await world({ "a.test": [address] });
  const outcome = await attempt("a.test", network, { access: listing(["a.test", ...listed], denied) });
  expect(outcome).toMatch(passes ? /^ok/ : `address ${address}.`);
  expect(network.dialled).toHaveLength(passes ? 1 : 0);
});

test("the next address is tried when one fails", async () => {
  const network = await world({ "a.test": ["2600::1", PUBLIC], "none.test": [] });
  const connect = (address, port) =>
    address === PUBLIC ? new Socket().destroy(new Error("no route")) : network.connect(address, port);
  expect(await attempt("a.test", { ...network, connect })).toBe("ok");
  expect(network.dialled).toEqual(["2600::1 443"]);
  expect(await attempt("none.test", network, { standing: "approved" })).toMatch(/^failed: .*no such host/);
});

test("a look-up that hangs can be cancelled", async () => {
  const stop = new AbortController();
  const network = { ...(await world()), resolve: () => new Promise(() => setImmediate(() => stop.abort())) };
  expect(await attempt("a.test", network, { signal: stop.signal })).toMatch(/^failed/);
});

test("the user's own proxy is asked for the address that was checked, unless NO_PROXY exempts the host", async () => {
  const asked: string[] = [];
  const proxy = createServer().on("connect", ({ url, headers }, socket) => {
    asked.push(`${url} ${headers["proxy-authorization"]}`);
    socket.end(headers["proxy-authorization"] ? "HTTP/1.1 200 OK\r\n\r\nhello" : "HTTP/1.1 407 Who\r\n\r\n");
  });
  const address = `127.0.0.1:${(await listen(proxy)).port}`;
  const network = await world();
  const env = { HTTPS_PROXY: `http://u:dummy@${address}` };
  const { signal } = new AbortController();
  const access = listing(["a.test"]);
  const socket = await dial({ host: "a.test", port: 443 }, { access, protocol: "https:", env, signal, network });
  expect(String(await once(socket, "data"))).toBe("hello");
  expect(asked).toEqual([`${PUBLIC}:443 Basic ${btoa("u:dummy")}`]);
  expect(await attempt("a.test", network, { env: { HTTPS_PROXY: address } })).toContain("own proxy answered 407");
  expect(network.dialled).toEqual([]);
  expect(await attempt("a.test", network, { env: { ...env, NO_PROXY: "a.test" } })).toBe("ok");
  expect(network.dialled).toHaveLength(1);
});
