import { existsSync } from "node:fs";
import { resolve } from "node:path";
import { LegatoError, messageOf } from "../../core/errors.ts";
import { isObject } from "../../core/json.ts";
import { rootOf } from "../../core/task-ids.ts";
import { nothingToResume } from "../../runtime/runs.ts";
import { lastSettings } from "../../trace/sessions.ts";
import { plainText, readInputFile } from "../../workspace/input-files.ts";
import { drive, EXIT_CODES } from "../drive.ts";
import type { Host } from "../host.ts";
import { textOf } from "../piped-text.ts";
import { type PlaceFlags, placeOf, withStore } from "../place.ts";
import { modelOf, type Settings, settingsOf } from "../settings.ts";

type RunFlags = Settings & PlaceFlags & { attach?: string[]; dryRun?: boolean; outputSchema?: string };

export async function run(host: Host, words: string[], flags: RunFlags): Promise<number> {
  const stdinIsTaken = words.length === 1 && words[0] === "-";
  return withStore(host, flags, async (store) => {
    const { workspace, info } = await placeOf(host, store, flags);
    const earlier: Settings = info ? await lastSettings(store, info) : {};
    const { settings, loaded } = settingsOf(host, flags, { workspace, earlier: earlier.pasted ? {} : earlier });
    const model = modelOf(host, settings);
    const output = flags.outputSchema === undefined ? undefined : readSchema(flags.outputSchema);
    let prompt = stdinIsTaken ? "" : words.join(" ");
    if (stdinIsTaken) for await (const piece of textOf(host.stdin, "The prompt")) prompt += piece;

    const { status } = await drive(host, {
      store,
      workspace,
      model,
      settings,
      loaded,
      stdinIsTaken,
      json: flags.json,
      start: (runtime, options) =>
        runtime.run(prompt, {
          ...options,
          session: info?.session,
          attachments: flags.attach?.map((file) => locate(file, workspace)),
          dryRun: flags.dryRun,
          output,
        }),
    });
    return EXIT_CODES[status];
  });
}

export async function resume(host: Host, named: string, flags: RunFlags): Promise<number> {
  const session = rootOf(named);
  return withStore(host, flags, async (store) => {
    const { workspace, info } = await placeOf(host, store, { ...flags, session });
    if (!info?.seq)
      throw new LegatoError("usage", `Session ${session} stopped before it did anything. Run the task again.`);
    if (!(await store.lastRecord(info, ["run.started"])) && (await store.lastRecord(info, ["call.submitted"])))
      throw nothingToResume(session, true);
    const earlier: Settings = await lastSettings(store, info);
    const pasted = earlier.pasted && flags.model === undefined;
    if (pasted && (await store.lastRecord(info, ["run.started", "run.ended"]))?.type === "run.ended") {
      throw new LegatoError(
        "usage",
        `Session ${session} applied a pasted reply, which has ended. Apply it again, or give -m.`,
      );
    }
    const { loaded, ...found } = settingsOf(host, flags, { workspace, earlier, resumes: true });
    const settings = { ...found.settings, ...(pasted && { pasted }) };
    const model = pasted ? undefined : modelOf(host, settings);

    const { status } = await drive(host, {
      store,
      workspace,
      model,
      settings,
      loaded,
      json: flags.json,
      start: (runtime, options) => runtime.resume(session, options),
    });
    return EXIT_CODES[status];
  });
}

/** With `-C`, people name a file from where they stand or from the workspace, so both are tried, in that order. */
function locate(file: string, workspace = "."): string {
  return !existsSync(file) && existsSync(resolve(workspace, file)) ? resolve(workspace, file) : file;
}

function readSchema(file: string): Record<string, unknown> {
  const text = plainText(readInputFile(file), file);
  try {
    const schema: unknown = JSON.parse(text);
    if (isObject(schema)) return schema;
    throw new Error("it is not an object");
  } catch (error) {
    throw new LegatoError("usage", `${file} is not a JSON Schema: ${messageOf(error)}.`);
  }
}
