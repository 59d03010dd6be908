import { Secrets } from "../../core/secrets.ts";
import { tail } from "../../core/text.ts";
import type { Expectations } from "../../eval/expectations.ts";
import type { Finding } from "../../eval/judge.ts";
import type { Internals, RuntimeOptions } from "../../runtime/options.ts";
import { openResources } from "../../runtime/resources.ts";

const OUTPUT_CHARS_KEPT = 1000;

interface Surroundings {
  options: RuntimeOptions;
  internals: Internals;
  session: string;
  signal: AbortSignal;
}

/** Throws if a check would run unconfined although nobody chose that. */
export async function requireSandbox(options: RuntimeOptions, internals: Internals): Promise<void> {
  const { sandbox } = openResources(options, internals);
  const confinement = await sandbox?.confinement().finally(() => sandbox.close());
  if (!confinement || confinement.confined || confinement.chose) return;
  const remedy = "To run it unconfined, put `sandbox: none` in the suite.";
  throw new Error(`The check may run what the model wrote, so it needs a sandbox. ${confinement.why} ${remedy}`);
}

/** A check may run what the model wrote, so it gets the sandbox and the environment that the model's commands get. */
export async function runCheck(
  { command, timeoutMs }: NonNullable<Expectations["check"]>,
  { options, internals, session, signal }: Surroundings,
): Promise<Finding> {
  const { sandbox } = openResources(options, internals);
  if (!sandbox) throw new Error("A check needs a folder to run in.");
  try {
    const report = await sandbox.run({ command, session, principal: {}, direct: true }, timeoutMs, signal);
    if (report.code === 0 && !report.stopped) return undefined;
    const output = tail(new Secrets(options.env ?? {}, options.secrets).mask(report.output).trim(), OUTPUT_CHARS_KEPT);
    const ending = report.stopped ? `was stopped. ${report.stopped}` : `exited with ${report.code ?? report.signal}.`;
    return `The check ${ending}\n${output}`.trim();
  } finally {
    await sandbox.close();
  }
}
