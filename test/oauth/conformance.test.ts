import { execFile } from "node:child_process";
import { json } from "node:stream/consumers";
import { promisify } from "node:util";
import { discoverOAuthProtectedResourceMetadata } from "@modelcontextprotocol/client";
import { expect, test } from "vitest";
import { createRuntime, mcpSignIn, mcpTools, sqliteStore } from "../../src/index.ts";
import { cleanEnv, installed, listed, listen } from "../mcp/support.ts";
import { temporaryFolder } from "../support/harness.ts";

/** Their metadata names another issuer than the one it was fetched for, which RFC 8414 tells a client to refuse. */
const WRONG_ISSUER = ["auth/metadata-var2", "auth/metadata-var3"];
const MOST_SIGN_INS = 3;
const MOST_TRIES_ALONE = 5;

/** What a user would write for this server. They know the issuer that their client is registered with. */
async function oauthFor({ scenario, url, context }) {
  const { client_id: clientId, client_secret: clientSecret, private_key_pem: privateKey } = context;
  const namesIssuer = clientId || WRONG_ISSUER.includes(scenario);
  const resourceMetadataUrl = scenario.endsWith("var3") ? new URL("/custom/metadata/location.json", url) : undefined;
  const metadata = namesIssuer && (await discoverOAuthProtectedResourceMetadata(url, { resourceMetadataUrl }));
  return {
    ...{ clientId, clientSecret, privateKey, algorithm: context.signing_algorithm },
    issuer: metadata ? new URL(metadata.authorization_servers[0]).origin : undefined,
    grant: scenario.includes("client-credentials") ? "client_credentials" : undefined,
    clientMetadataUrl: "https://conformance-test.local/client-metadata.json",
  };
}

/** Calls the server's tool through the gate, and gives what came of it. */
async function callTool(options): Promise<string> {
  const tools = mcpTools(options);
  const store = sqliteStore(":memory:");
  const onElicitation = () => ({ action: "accept" as const, content: {} });
  const runtime = createRuntime({ tools: [tools], store, env: options.env, onApproval: () => true, onElicitation });
  try {
    const { names, missing } = await listed(tools);
    if (missing.length > 0 || names.length === 0) return missing[0] ?? "ok";
    const session = runtime.session(crypto.randomUUID());
    const { outcome, output } = await session.call(names[0], names[0].endsWith("add_numbers") ? { a: 2, b: 3 } : {});
    return outcome === "ok" ? "ok" : String(output);
  } finally {
    await runtime.close();
    await store.close();
  }
}

/** Signs in whenever Legato says to, as a user would. The suite's sign-in page consents at once. */
async function play(given, home: string): Promise<string> {
  const servers = { suite: { url: given.url, oauth: await oauthFor(given) } };
  const options = { servers, env: { ...cleanEnv, LEGATO_HOME: home }, startTimeoutMs: 60_000 };
  for (let signIns = 0; ; signIns++) {
    const outcome = await callTool(options);
    if (!outcome.includes("legato tools login suite") || signIns === MOST_SIGN_INS) return outcome;
    const signIn = mcpSignIn("suite", options);
    const consent = await fetch(await signIn.begin("http://127.0.0.1/callback"), { redirect: "manual" });
    await signIn.finish(new URL(consent.headers.get("location")).search);
  }
}

/** Gives the checks that each scenario did not pass, and what came of its call. */
async function runSuite(...selection: string[]) {
  const [home, results] = [temporaryFolder(), temporaryFolder()];
  const outcomes = {};
  const { url } = await listen(async (request, response) => {
    const given = await json(request);
    outcomes[given.scenario] = await play(given, home.root).catch((error) => error.message);
    response.end();
  });
  const command = `node conformance-client.mjs ${url}`;
  const args = ["client", "--command", command, ...selection, "--timeout", "100000", "-o", results.root];
  // It exits 1 for a warning too, so its checks are read from its files.
  await promisify(execFile)(process.execPath, [installed("conformance"), ...args], {
    cwd: import.meta.dirname,
    env: cleanEnv,
  }).catch(() => {});

  const files = results.list().filter((name) => name.endsWith("checks.json"));
  const faults = files.flatMap((file) => {
    const checks = JSON.parse(results.read(file));
    if (!checks.some(({ status }) => status === "SUCCESS")) return { file, errorMessage: "It passed no check." };
    return checks.filter(({ status }) => /FAILURE|WARNING/.test(status)).map((check) => ({ file, ...check }));
  });
  expect(files.length).toBe(Object.keys(outcomes).length);
  return { faults, outcomes };
}

/** `sse-retry` wants a reconnection after 500 ms. Its suite sets this flag whether it came 200 ms late or a minute. */
const isLate = ({ details }) => details?.slightlyLate === true;

test("every client scenario of the official conformance suite passes", async () => {
  const { outcomes, ...first } = await runSuite("--suite", "all");
  expect([Object.keys(outcomes).length, first.faults.filter((fault) => !isLate(fault))]).toEqual([23, []]);
  expect(Object.fromEntries(Object.entries(outcomes).filter(([, outcome]) => outcome !== "ok"))).toEqual({
    "auth/resource-mismatch": expect.stringContaining("does not match expected"),
    "auth/scope-retry-limit": expect.stringContaining("suite is unavailable"),
  });

  // The other scenarios, or a busy machine, can make it late once. A client that ignores the server's delay always is.
  let { faults } = first;
  for (let tries = 0; tries < MOST_TRIES_ALONE && faults.length > 0 && faults.every(isLate); tries++)
    ({ faults } = await runSuite("--scenario", "sse-retry"));
  expect(faults).toEqual([]);
});
