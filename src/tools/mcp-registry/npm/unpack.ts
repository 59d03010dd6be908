import { mkdirSync, rmSync } from "node:fs";
import { join } from "node:path";
import { type Parser, type ReadEntry, UnpackSync } from "tar";
import { messageOf } from "../../../core/errors.ts";
import { grouped } from "../../../core/text.ts";
import { byteSize } from "../../../core/wording/files.ts";
import { refusal } from "../download.ts";
import type { Packages, PinnedPackage } from "../pin.ts";
import { inParallel, type NpmRegistry } from "./registry.ts";

const MOST_FILES = 100_000;
export const MOST_BYTES = 1024 * 1024 * 1024;
/** Small, since each piece is inflated in memory before the limits can be checked. */
const PIECE_BYTES = 16 * 1024;

/** Downloads each package into its folder under `code`. No script of theirs is run. */
export async function unpackAll(registry: NpmRegistry, code: string, packages: Packages): Promise<void> {
  const unpacked = { files: 0, bytes: 0 };
  const entries = Object.entries(packages);
  const depthOf = (path: string) => path.split("/node_modules/").length;
  // Outer packages go first, so that a file in one can never replace that of a package within it.
  for (const depth of [...new Set(entries.map(([path]) => depthOf(path)))].sort((a, b) => a - b)) {
    await inParallel(
      entries.filter(([path]) => depthOf(path) === depth),
      async ([path, pinned]) => unpack(await registry.tarball(pinned), join(code, path), pinned, unpacked),
    );
  }
}

function unpack(tarball: Buffer, folder: string, pinned: PinnedPackage, unpacked: { files: number; bytes: number }) {
  rmSync(folder, { recursive: true, force: true });
  mkdirSync(folder, { recursive: true });
  let problem: string | undefined;
  const extraction = new UnpackSync({
    ...{ cwd: folder, strip: 1, strict: true, preserveOwner: false, noMtime: true },
    filter(_path, stat) {
      const entry = stat as ReadEntry;
      unpacked.bytes += entry.size;
      if (++unpacked.files > MOST_FILES || unpacked.bytes > MOST_BYTES)
        problem ??= `the server's code is over ${grouped(MOST_FILES)} files or ${byteSize(MOST_BYTES)}`;
      // As in npm, links and devices are dropped, and of a file's mode only whether it is executable is kept.
      entry.mode = (entry.mode ?? 0) & 0o111 ? 0o755 : 0o644;
      return !problem && entry.type.endsWith("File");
    },
  });
  extraction.on("error", (error) => {
    problem ??= messageOf(error);
  });
  feed(extraction, tarball, () => problem !== undefined);
  if (problem)
    throw refusal(`${pinned.name}@${pinned.version} cannot be unpacked (${problem}), so nothing was installed.`);
}

/** Gives a parser a tarball piece by piece, until `isDone`. */
export function feed(parser: Parser, tarball: Buffer, isDone: () => boolean): void {
  // Whatever follows the archive's end would pile up in the parser, where the limits do not count it.
  let hasEnded = false;
  parser.on("eof", () => {
    hasEnded = true;
  });
  for (let at = 0; at < tarball.length && !isDone() && !hasEnded; at += PIECE_BYTES)
    parser.write(tarball.subarray(at, at + PIECE_BYTES));
  if (!isDone() && !hasEnded) parser.end();
}
