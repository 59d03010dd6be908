import { expect, test } from "vitest";
import { main } from "../../src/cli/main.ts";
import { credentialsIn, requirePackages } from "../../src/server/temporal/settings.ts";
import { temporaryFolder } from "../support/harness.ts";

const temporal = ["--temporal", "127.0.0.1:1"];
const worker = ["worker", ...temporal, "--database-url", "postgres://legato@127.0.0.1:1/none"];
const PEM = "-----BEGIN CERTIFICATE-----\ndummy\n-----END CERTIFICATE-----\n";

test.each([
  [["serve", ...temporal], {}, "--temporal needs PostgreSQL"],
  [["worker", ...temporal], {}, "--temporal needs PostgreSQL"],
  [["worker"], {}, "--temporal <host:port>"],
  [["worker", "--temporal", "http://127.0.0.1:1"], {}, "Give a host and a port"],
  [[...worker, "--lease", "0"], {}, "from 1 to 3600 seconds"],
  [worker, { TEMPORAL_TLS: "maybe" }, "true or false"],
  [worker, { TEMPORAL_TLS_CLIENT_CERT_DATA: PEM }, "Set both"],
  [worker, { TEMPORAL_TLS_SERVER_CA_CERT_PATH: "no-such.pem" }, "cannot be read"],
  [worker, { TEMPORAL_TLS_SERVER_CA_CERT_DATA: "dummy" }, "is not PEM"],
])("%j with %j is refused in one line", async (args, env, remedy) => {
  let said = "";
  const stream = {
    write(text: string) {
      said += text;
    },
  };
  const code = await main(args, {
    env: { LEGATO_HOME: temporaryFolder().root, ...env },
    stdout: stream,
    stderr: stream,
  });
  expect([code, said.trimEnd().split("\n")]).toEqual([2, [expect.stringContaining(remedy)]]);
});

test("a key or a certificate turns TLS on, unless it is turned off", () => {
  const folder = temporaryFolder({ "ca.pem": `\ufeff${PEM}` });
  expect(credentialsIn({}).tls).toBe(false);
  expect(credentialsIn({ TEMPORAL_API_KEY: "dummy-key\n" })).toEqual({ apiKey: "dummy-key", tls: {} });
  expect(credentialsIn({ TEMPORAL_API_KEY: "dummy-key", TEMPORAL_TLS: "false" }).tls).toBe(false);
  expect(credentialsIn({ TEMPORAL_TLS_SERVER_CA_CERT_PATH: folder.path("ca.pem") }).tls).toEqual({
    serverRootCACertificate: Buffer.from(PEM),
  });
});

test("a missing package gives the command that installs all of them", () => {
  expect(() => requirePackages("worker", ["client", "absent"])).toThrow(
    "npm install @temporalio/client @temporalio/absent",
  );
});
