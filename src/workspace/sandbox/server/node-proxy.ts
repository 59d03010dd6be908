/**
 * Loaded before any Node program in a server's sandbox. Node heeds NODE_USE_ENV_PROXY only from 22.21 and 24.5 on, so
 * on older versions this sends `fetch`, `http` and `https` through the proxy. It is a help and no guard: the sandbox
 * has no other way out.
 */
export const nodeProxyScript = `
if (!process.allowedNodeEnvironmentFlags.has("--use-env-proxy") && process.env.HTTPS_PROXY) {
  const [http, https, tls, net] = ["http", "https", "tls", "net"].map((name) => require("node:" + name));
  const proxy = new URL(process.env.HTTPS_PROXY);

  function tunnel(host, port, secure, done) {
    const path = (net.isIPv6(host) ? "[" + host + "]" : host) + ":" + port;
    const request = http.request({ host: proxy.hostname, port: proxy.port, method: "CONNECT", path, agent: false });
    request.once("error", done).once("connect", (answer, socket) => {
      if (answer.statusCode !== 200) return socket.destroy(), done(new Error(answer.statusMessage));
      if (!secure) return done(null, socket);
      const servername = secure.servername || (net.isIP(host) ? undefined : host);
      const secured = tls.connect({ ...secure, socket, host, servername });
      secured.once("error", done).once("secureConnect", () => done(null, secured.off("error", done)));
    });
    request.end();
  }

  for (const { globalAgent } of [http, https]) {
    const direct = globalAgent.createConnection;
    globalAgent.createConnection = function (options, done) {
      // Some clients, such as axios, speak to the proxy by themselves.
      const isToProxy = options.host === proxy.hostname && String(options.port) === proxy.port;
      if (isToProxy || options.socketPath) return direct.call(this, options, done);
      tunnel(options.host, options.port, this === https.globalAgent && options, done);
    };
  }

  // Naming Response loads Node's own undici, whose default agent is the only way to its Agent class.
  const dispatcher = Symbol.for("undici.globalDispatcher.1");
  if (globalThis.Response && globalThis[dispatcher]) {
    globalThis[dispatcher] = new globalThis[dispatcher].constructor({
      connect({ hostname, port, protocol }, done) {
        const secure = protocol === "https:" && {};
        tunnel(hostname.replace(/^\\[|\\]$/g, ""), port || (secure ? 443 : 80), secure, done);
      },
    });
  }
}
`;
