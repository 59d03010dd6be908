import { existsSync } from "node:fs";
import { resolve } from "node:path";
import { LegatoError } from "../../core/errors.ts";
import { plural } from "../../core/text.ts";
import { recordingOf, writeRecording } from "../../replay/recording.ts";
import { type Host, screensOf } from "../host.ts";
import { type StoreFlags, sessionNamed, withStore } from "../place.ts";

export function exportSession(
  host: Host,
  session: string,
  flags: StoreFlags & { output?: string; force?: boolean },
): Promise<number> {
  return withStore(host, flags, async (store) => {
    const recording = await recordingOf(store, await sessionNamed(store, session, flags));
    const name = flags.output ?? `${session.replaceAll(":", "-")}.legato.jsonl`;
    const file = resolve(host.cwd(), name);
    if (existsSync(file) && !flags.force)
      throw new LegatoError("usage", `${name} exists. Name another file with -o, or give --force.`);
    const written = await writeRecording(recording, file);
    const { out } = screensOf(host);
    if (flags.json) out.json({ session, file, ...written });
    else
      out.line(
        `Wrote ${name}: ${plural(written.records, "record")}, ${plural(written.blobs, "blob")}, ${plural(written.bytes, "byte")}.`,
      );
    return 0;
  });
}
