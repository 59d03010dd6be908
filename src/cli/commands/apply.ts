import { receiptsFor } from "../../core/conversation/receipts.ts";
import { LegatoError } from "../../core/errors.ts";
import { foldRecords } from "../../core/journal/journal.ts";
import { promptWords } from "../../core/wording/prompt.ts";
import { offerTools } from "../../inline/flows.ts";
import { openResources } from "../../runtime/resources.ts";
import { Registry } from "../../tools/registry.ts";
import { plainText, readInputFile } from "../../workspace/input-files.ts";
import { drive, EXIT_CODES } from "../drive.ts";
import { type Host, screensOf } from "../host.ts";
import { textOf } from "../piped-text.ts";
import { type PlaceFlags, placeOf, sessionNamed, withStore } from "../place.ts";
import { type Settings, settingsOf } from "../settings.ts";

/** A chat has no function calling, so it is taught every tool as a tag. */
export function prompt(host: Host): number {
  const { offered, controls } = new Registry([]).select(
    openResources({ workspace: host.cwd(), env: host.env }, {}).builtIn,
  );
  screensOf(host).out.line(`${promptWords.coding}\n\n${offerTools("text", offered, controls).instructions}`);
  return 0;
}

export async function apply(
  host: Host,
  file: string,
  flags: Settings & PlaceFlags & { dryRun?: boolean },
): Promise<number> {
  const stdinIsTaken = file === "-";
  const reply = stdinIsTaken ? undefined : plainText(readInputFile(file), file);
  if (reply?.trim() === "") throw new LegatoError("usage", `${file} is empty. Save the model's reply in it.`);
  const pieces = reply === undefined ? textOf(host.stdin, "The reply") : [reply];
  const { json, mode } = flags;

  return withStore(host, flags, async (store) => {
    const { workspace, info } = await placeOf(host, store, flags);
    const found = settingsOf(host, flags, { workspace });
    const settings: Settings = { ...found.settings, model: undefined, baseUrl: undefined, flow: "text", pasted: true };
    const { status, session } = await drive(host, {
      loaded: found.loaded,
      store,
      workspace,
      settings,
      stdinIsTaken,
      json,
      start: (runtime, options) =>
        runtime.apply(pieces, stdinIsTaken ? "stdin" : file, {
          ...options,
          session: info?.session,
          dryRun: flags.dryRun,
        }),
    });
    // A cancel leaves the writer's end of the pipe open, which would keep this process waiting.
    if (stdinIsTaken) host.stdin.destroy();
    if (json || status === "cancelled" || status === "needs-approval") return EXIT_CODES[status];

    const { out, err } = screensOf(host);
    const { conversation } = foldRecords(await store.read(await sessionNamed(store, session)));
    const round = conversation.run?.rounds.at(-1);
    if (round?.blocked || round?.cuts.length || round?.nearMisses.length) {
      err.line(
        `Paste this into your chat, then apply its answer with \`legato apply --session ${session}${mode ? ` --mode ${mode}` : ""} <file>\`:`,
        "bold",
      );
      for (const part of receiptsFor(conversation)) if ("text" in part) out.line(part.text);
    } else if (round?.calls.length === 0) {
      err.line("The reply holds no <act:…> tags. `legato prompt` prints the instructions to give your chat first.");
    }
    return EXIT_CODES[status];
  });
}
