import { PassThrough } from "node:stream";
import type { AuditFilter } from "../../src/audit/entries.ts";
import { type ErasureTarget, erase, planErasure } from "../../src/audit/erase.ts";
import { exportAudit } from "../../src/audit/export.ts";
import { renderExport } from "../../src/audit/formats.ts";
import type { Host } from "../../src/cli/host.ts";
import { main } from "../../src/cli/main.ts";
import type { Store } from "../../src/core/store.ts";

export async function exported(
  store: Store,
  tenant: string,
  filter: AuditFilter = {},
  form: Parameters<typeof renderExport>[1] = { format: "jsonl" },
): Promise<string[]> {
  const lines: string[] = [];
  for await (const line of renderExport(exportAudit(store, tenant, filter), form)) lines.push(line);
  return lines;
}

export async function erased(store: Store, tenant: string, target: ErasureTarget, rewrite = true) {
  const plan = await planErasure(store, tenant, target);
  return {
    ...plan,
    ...(await erase(store, tenant, plan, { actor: "dpo", reason: "ticket 412", time: 9000, rewrite })),
  };
}

/** The command, in this process. With `typed`, its input is a terminal. */
export async function legato(home: string, cwd: string, args: string[], typed?: string) {
  const output = { stdout: "", stderr: "" };
  const [stdout, stderr] = (["stdout", "stderr"] as const).map((name) =>
    new PassThrough().setEncoding("utf8").on("data", (text) => {
      output[name] += text;
    }),
  );
  const stdin = Object.assign(new PassThrough().end(typed), { isTTY: typed !== undefined });
  const env = { LEGATO_HOME: home, HOME: home, PATH: process.env.PATH };
  const host = { env, stdin, stdout, stderr, cwd: () => cwd, on() {}, off() {} };
  const code = await main(args, host as unknown as Host);
  await new Promise(setImmediate);
  return { code, ...output };
}
