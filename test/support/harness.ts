import {
  existsSync,
  mkdirSync,
  mkdtempSync,
  readdirSync,
  readFileSync,
  realpathSync,
  rmSync,
  writeFileSync,
} from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { expect, onTestFinished } from "vitest";
import {
  createRuntime,
  type Run,
  type RunEvent,
  type RunOptions,
  type RuntimeOptions,
  sqliteStore,
} from "../../src/index.ts";
import { type ScriptedFormat, type ScriptedProviderOptions, startScriptedProvider } from "../../src/testing/index.ts";

export const write = (path: string, body: string, attributes = "") =>
  `<act:write_file path="${path}"${attributes}>\n${body}</act:write_file>\n`;
export const append = (path: string, body: string) => `<act:append_file path="${path}">\n${body}</act:append_file>\n`;
export const edit = (path: string, oldText: string, newText: string) =>
  `<act:edit_file path="${path}">\n<old_text>\n${oldText}\n</old_text>\n<new_text>\n${newText}\n</new_text>\n</act:edit_file>\n`;

/** Holds a scripted stream until the client hangs up. */
export const untilHangUp = { until: () => false };

/** A folder that is removed when the test ends. */
export function temporaryFolder(files: Record<string, string | Uint8Array> = {}) {
  const root = realpathSync(mkdtempSync(join(tmpdir(), "legato-test-")));
  onTestFinished(() => rmSync(root, { recursive: true, force: true }));
  const folder = {
    root,
    path: (name: string) => join(root, name),
    has: (name: string) => existsSync(join(root, name)),
    read: (name: string) => readFileSync(join(root, name), "utf8"),
    bytes: (name: string) => readFileSync(join(root, name)),
    put(name: string, content: string | Uint8Array) {
      mkdirSync(dirname(join(root, name)), { recursive: true });
      writeFileSync(join(root, name), content);
    },
    list: () => readdirSync(root, { recursive: true }).map(String).sort(),
  };
  for (const [name, content] of Object.entries(files)) folder.put(name, content);
  return folder;
}

export async function scripted(options: ScriptedProviderOptions) {
  const provider = await startScriptedProvider(options);
  onTestFinished(() => provider.close());
  return provider;
}

/** A finished run, with its events and the usual views of them. */
export async function finished(run: Run, events: RunEvent[] = []) {
  for await (const event of run) events.push(event);
  const calls = events.filter((event) => event.type === "call.settled");
  calls.sort((a, b) => Number(a.call.slice(1)) - Number(b.call.slice(1)));
  const shown = events.map((event) => (event.type === "text" ? event.text : "")).join("");
  return { ...(await run.result), events, calls, shown, outcomes: calls.map((call) => call.outcome) };
}

type Setup = Partial<RuntimeOptions> & {
  files?: Record<string, string | Uint8Array>;
  format?: ScriptedFormat;
  provider?: Omit<ScriptedProviderOptions, "replies">;
};

/** The real runtime in `edit` mode, on a temporary workspace and a scripted provider over HTTP. */
export async function harness(replies: ScriptedProviderOptions["replies"], setup: Setup = {}) {
  const { files, format, provider: pacing, ...given } = setup;
  const folder = temporaryFolder(files);
  const provider = await scripted({ replies, ...pacing });
  const store = given.store ?? sqliteStore(":memory:");
  if (!given.store) onTestFinished(() => store.close());
  const options: RuntimeOptions = {
    model: provider.model(format),
    workspace: folder.root,
    policy: { mode: "edit" },
    env: { PATH: process.env.PATH, LEGATO_HOME: temporaryFolder().root },
    ...given,
    store,
  };
  const runtime = createRuntime(options);
  onTestFinished(() => runtime.close());
  let latest: RunEvent[] = [];
  return {
    ...folder,
    provider,
    runtime,
    options,
    store,
    /** What request `index` told the model: receipts, results and prompt. */
    told: (index: number) => provider.requests[index].text,
    /** Whether the latest `run` has so far sent an event of this type, about this call if one is named. */
    saw: (type: RunEvent["type"], call?: string) =>
      latest.some((event) => event.type === type && (!call || ("call" in event && event.call === call))),
    async run(prompt = "Do the task.", runOptions: RunOptions = {}) {
      latest = [];
      const result = await finished(runtime.run(prompt, runOptions), latest);
      expect(provider.requests.flatMap((request) => request.rejected ?? [])).toEqual([]);
      return result;
    },
  };
}
