import { expect, test } from "vitest";
import { deleting, fetching, policyOf, reading, writing } from "./support.ts";

test("sensitive files are hidden by default, and their templates are not", () => {
  const { hides } = policyOf();
  const hidden = [
    ".env",
    "a/b/.env.local",
    ".ENV",
    ".ssh",
    ".ssh/.env.example",
    "x/.aws/config",
    "id_ed25519",
    "tls/server.key",
    "privkey.pem",
    ".npmrc",
    "credentials.json",
    ...["prod.env", "api/PROD.ENV", ".env-prod", ".env_local", ".envrc", ".envrc.local", "env.production", ".env2"],
    ...["app.env.local", ".envs/.production/.django", ".env/prod", ".flaskenv", "example.com.env"],
    ...[".env.bak", ".env~", "prod.env.old", "#.env#", ".prod.env.swp", ".env copy", ".npmrc.bak", "tls.key.orig"],
    ...["terraform.tfstate", "terraform.tfstate.backup", ".streamlit/secrets.toml", "kubeconfig", "id_rsa_work"],
    ...["serviceAccountKey.json", "AuthKey_AB12.p8", ".my.cnf", ".cargo/credentials"],
  ];
  const visible = [
    ".",
    ".env.example",
    "a/.env.local.sample",
    ".env.template",
    "env.ts",
    ...["example.env", "app.sample.env", ".env-example", ".env_template", ".envrc.example", ".env.example.bak"],
    ...["env.production.ts", "vite.env.d.ts", ".env.d.ts", "env.test.js", "bin/env", "env/lib/a.py", "notes.txt~"],
    ...["com.acme.env/Main.java", "id_rsa_work.pub", "chart/secrets.yaml"],
    ".environment",
    "id_rsa.pub",
    "cacert.pem",
    "public-key.pem",
    "src/credentials.ts",
    "src/credentials/a.ts",
  ];
  expect([...hidden, ...visible].filter((path) => hides(path, {}))).toEqual(hidden);
});

test("hide, show and unconditional denials of reading change what is hidden", () => {
  const { hides } = policyOf({
    files: { hide: "notes", show: [".npmrc", "notes/open.md"] },
    rules: [
      { id: "hr", path: "hr/**", role: "guest", decision: "deny" },
      { id: "db", path: "db/**", risk: "write", decision: "deny" },
      { id: "if", path: "if/**", when: "false", decision: "deny" },
    ],
  });
  const paths = [".npmrc", "notes/a.md", "notes/open.md", "hr/a", "db/a", "if/a"];
  expect(paths.filter((path) => hides(path, { roles: ["guest"] }))).toEqual(["notes/a.md", "hr/a"]);
  expect(hides("hr/a", {})).toBe(false);
});

test("a hidden file can only be written, after a question, whatever the rules allow", async () => {
  const { decide } = policyOf({ mode: "auto", rules: [{ id: "all", decision: "allow" }] });
  const calls = [
    reading(".env"),
    deleting(".env"),
    writing(".env", { tool: "edit_file" }),
    writing(".env"),
    writing(".env", { tool: "append_file" }),
  ];
  expect(await decide(...calls)).toBe("deny deny deny ask ask");
  expect(
    await decide(writing("legato.yaml"), writing(".legato/a"), deleting(".MCP.json"), reading("legato.yaml")),
  ).toBe("ask ask ask allow");
});

test("hosts are listed by name, domain, address and port", async () => {
  const options = {
    mode: "auto",
    network: { allow: ["API.example.com", "*.example.org", "bücher.example", "127.0.0.1:8080", "[::1]:80"] },
    rules: [
      { id: "no", host: "bad.example.org", decision: "deny" },
      { id: "ask", host: "new.example.org:443", decision: "ask" },
    ],
  };
  const { hostAccess, listsHosts, decide } = policyOf(options);
  const expected = [
    ["api.example.com", 443, "listed"],
    ["x.api.example.com", 443, "unlisted"],
    ["a.b.example.org", 80, "listed"],
    ["example.org", 80, "unlisted"],
    ["notexample.org", 80, "unlisted"],
    ["xn--bcher-kva.example", 443, "listed"],
    ["127.0.0.1", 8080, "listed"],
    ["127.0.0.1", 8081, "unlisted"],
    ["::1", 80, "listed"],
    ["bad.example.org", 443, "denied"],
    ["new.example.org", 443, "unlisted"],
  ];
  expect(expected.map(([host, port]) => [host, port, hostAccess(host, port, {})])).toEqual(expected);
  expect(await decide(...["new.example.org", "new.example.org:80", "127.0.0.1"].map(fetching))).toBe("ask allow ask");

  const readOnly = policyOf({ ...options, mode: "read-only" });
  expect([listsHosts, readOnly.listsHosts, policyOf().listsHosts]).toEqual([true, false, false]);
  expect(readOnly.hostAccess("api.example.com", 443, {})).toBe("unlisted");
});

test("a pattern with many wildcards still answers for a long path", () => {
  const { hides } = policyOf({ files: { hide: "**/*a*a*b/**/*a*a*b/**/*c" } });
  const folder = Array(12)
    .fill(`${"a".repeat(250)}b`)
    .join("/");
  expect([hides(folder, {}), hides(`${folder}/c`, {})]).toEqual([false, true]);
});
