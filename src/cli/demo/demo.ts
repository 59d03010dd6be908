import { existsSync, mkdirSync, mkdtempSync, readdirSync, readFileSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join, resolve } from "node:path";
import { LegatoError, messageOf } from "../../core/errors.ts";
import type { RunEvent, RunResult } from "../../core/journal/events.ts";
import type { Store } from "../../core/store.ts";
import { type RuntimeOptions, wireRuntime } from "../../runtime.ts";
import { sqliteStore } from "../../store/index.ts";
import { type ScriptedProvider, startScriptedProvider } from "../../testing/provider.ts";
import type { ScriptedProviderOptions } from "../../testing/script.ts";
import { EXIT_CODES } from "../drive.ts";
import { type Host, interruptible, type Screen, screensOf } from "../host.ts";
import { type PlaceFlags, withStore } from "../place.ts";
import { batchedScript, FILES, inlineScript, oneAtATimeScript, TASK } from "./project.ts";

interface Measured {
  label: string;
  result: RunResult;
  /** As the scripted provider counted them. */
  inputTokens: number;
  cachedTokens: number;
  outputTokens: number;
  sameFiles: boolean;
}

export async function demo(host: Host, flags: PlaceFlags): Promise<number> {
  const { out } = screensOf(host);
  const folder = freshFolder(flags.dir);
  if (!flags.json) {
    out.line("The model in this demo is scripted: a server on this machine streams a fixed reply over HTTP.");
    out.line("Everything else is real: the scanner, the gate, the journal and the files.\n");
    out.line(`Task:   ${TASK}\nFolder: ${folder}`, "bold");
  }
  // A scripted run has no place in anyone's telemetry.
  const env = { ...host.env, OTEL_SDK_DISABLED: "true" };
  const measured = await interruptible(host, async (signal) => {
    const script = { replies: inlineScript(), chunkSize: 8, delayMs: out.isTerminal ? 20 : 4 };
    const narrate = flags.json ? undefined : narrator(out);
    const inline = await withStore({ env, stdout: host.stdout, stderr: host.stderr }, flags, (store) =>
      measure("inline", script, { store, workspace: folder, env }, signal, narrate),
    );
    if (inline.result.status !== "done") return [inline];
    return [
      inline,
      await classic("classic, batched", { replies: batchedScript() }, signal),
      await classic("classic, one at a time", { replies: oneAtATimeScript() }, signal),
    ];
  });

  const unfinished = measured.find(({ result }) => result.status !== "done")?.result;
  if (unfinished) {
    screensOf(host).err.line(`legato: the demo stopped. ${unfinished.error?.message ?? ""}`);
    return EXIT_CODES[unfinished.status];
  }
  const session = measured[0]?.result.session ?? "";
  const runs = measured.map(({ result, ...rest }) => ({ ...rest, rounds: result.rounds }));
  if (flags.json) out.json({ model: "scripted", session, folder, runs });
  else report(out, measured, session, host.env.npm_lifecycle_event === "start" ? "npm start --" : "legato");
  return measured.every(({ sameFiles }) => sameFiles) ? 0 : 1;
}

function freshFolder(given: string | undefined): string {
  try {
    if (given === undefined) return mkdtempSync(join(tmpdir(), "legato-demo-"));
    mkdirSync(given, { recursive: true });
    if (readdirSync(given).length === 0) return resolve(given);
  } catch (error) {
    throw new LegatoError("usage", `The demo's folder cannot be made (${messageOf(error)}). Name another with -C.`);
  }
  throw new LegatoError("usage", `${given} is not empty. Name an empty folder, or leave -C out.`);
}

async function classic(label: string, script: ScriptedProviderOptions, signal: AbortSignal): Promise<Measured> {
  const [workspace, store] = [freshFolder(undefined), sqliteStore(":memory:")];
  try {
    return await measure(label, script, { store, workspace, flow: "classic" }, signal);
  } finally {
    await store.close();
    rmSync(workspace, { recursive: true, force: true });
  }
}

async function measure(
  label: string,
  script: ScriptedProviderOptions,
  options: Pick<RuntimeOptions, "flow" | "env"> & { store: Store; workspace: string },
  abortSignal: AbortSignal,
  narrate?: (event: RunEvent, provider: ScriptedProvider) => void,
): Promise<Measured> {
  const provider = await startScriptedProvider(script);
  try {
    const runtime = wireRuntime({ ...options, model: provider.model(), policy: { mode: "edit" } }, {});
    const run = runtime.run(TASK, { abortSignal });
    for await (const event of run) narrate?.(event, provider);
    await Promise.all(provider.requests.map((request) => request.done));
    const total = (field: "inputTokens" | "cachedTokens" | "outputTokens") =>
      provider.requests.reduce((sum, request) => sum + request[field], 0);
    const sameFiles = Object.entries(FILES).every(([name, text]) => {
      const path = join(options.workspace, name);
      return existsSync(path) && readFileSync(path, "utf8") === text;
    });
    const tokens = {
      inputTokens: total("inputTokens"),
      cachedTokens: total("cachedTokens"),
      outputTokens: total("outputTokens"),
    };
    return { label, result: await run.result, ...tokens, sameFiles };
  } finally {
    await provider.close();
  }
}

function narrator(out: Screen) {
  const startedAt = Date.now();
  let streaming = false;
  const stamped = (text: string) => `${((Date.now() - startedAt) / 1000).toFixed(1).padStart(5)} s  ${text}`;
  return (event: RunEvent, provider: ScriptedProvider) => {
    if (event.type === "text") out.write(event.text, "dim");
    else if (event.type === "round.ended") streaming = false;
    else if (event.type === "round.started") {
      streaming = true;
      out.endLine();
      out.line(
        `\nRequest ${event.round}${event.round > 1 ? ": the model is told what failed and what was applied" : ""}`,
        "bold",
      );
    } else if (event.type === "call.settled") {
      const sent = provider.requests.at(-1)?.sentText.length;
      out.endLine();
      if (event.outcome === "ok") {
        const when = streaming ? `, with the model still writing (character ${sent})` : "";
        out.line(stamped(`✓ ${event.target.padEnd(20)} on disk${when}`), "green");
      } else {
        out.line(stamped(`✗ ${event.summary}`), "red");
        out.line(stamped(`  Legato hung up at character ${sent}, without waiting for that file's body.`), "red");
      }
    }
  };
}

function report(out: Screen, measured: Measured[], session: string, legato: string): void {
  const row = (name: string, value: (run: Measured) => number | string) => [
    name,
    ...measured.map((run) => value(run).toLocaleString("en-US")),
  ];
  out.endLine();
  out.line("\nThe same work, with the same mistake, in a conventional loop (scripted; counted by the server):\n");
  out.table(
    [
      row("", (run) => run.label),
      row("model requests", (run) => run.result.rounds),
      row("input tokens", (run) => run.inputTokens),
      row("  of those, cached", (run) => run.cachedTokens),
      row("output tokens", (run) => run.outputTokens),
      row("files as intended", (run) => (run.sameFiles ? "yes" : "no")),
    ],
    true,
  );
  out.line("\nEach request sends the whole conversation again, so the saving grows with its length.\n");
  out.table([
    ["Try next", ""],
    ["a real model", `DEEPSEEK_API_KEY=… ${legato} run -m deepseek/deepseek-flash -C <folder> "<task>"`],
    ["any chat, no key", `${legato} prompt    then    ${legato} apply -C <folder> reply.txt`],
    ["this run's timeline", `${legato} show ${session}    (--html writes it as a page)`],
    ["undo it", `${legato} rollback ${session}`],
  ]);
}
