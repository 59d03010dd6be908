import { execFile } from "node:child_process";
import { randomUUID } from "node:crypto";
import fs from "node:fs";
import { join } from "node:path";
import { digest } from "../../../core/digest.ts";
import { attempt } from "../../../system/errors.ts";
import { findProgram, smallText, statOf } from "../host-paths.ts";
import { makePrivate } from "../scratch.ts";

const freshForMs = 3_600_000;
/** Each takes a mount. A machine with more installs its software that way, and the outermost are the likeliest secrets. */
const mostPaths = 500;

/**
 * The files and folders among the system's that only root may read. Root owns them, so a command of root's could read
 * them even without its capabilities. The search takes seconds, so all processes share its result, in `cacheFolder`.
 */
export async function rootOnlyPaths(folders: string[], cacheFolder = "/var/tmp/legato-sandbox-0"): Promise<string[]> {
  const find = findProgram("find", ["/usr/bin", "/bin"]);
  if (process.getuid?.() !== 0 || !find) return [];
  const cache = makePrivate(cacheFolder) && join(cacheFolder, `root-only-${digest(folders.join()).slice(0, 16)}`);
  const isFresh = cache && Math.abs(Date.now() - (statOf(cache)?.mtimeMs ?? 0)) < freshForMs;
  if (isFresh) return smallText(cache).split("\0").filter(Boolean);

  const tests = ["!", "-type", "l", "!", "-perm", "-o=r", "-prune", "(", "-type", "d", "-o", "!", "-perm", "-u=x", ")"];
  // Whatever it could not enter, a command cannot either.
  const output = await new Promise<string>((resolve) => {
    execFile(find, [...folders, ...tests, "-print0"], { env: {}, maxBuffer: Infinity }, (_, found) => resolve(found));
  });
  const depth = (path: string) => path.split("/").length;
  const paths = output
    .split("\0")
    .filter(Boolean)
    .sort((a, b) => depth(a) - depth(b))
    .slice(0, mostPaths);
  const draft = `${cache}.${randomUUID()}`;
  if (cache && attempt(() => fs.writeFileSync(draft, paths.join("\0")))) attempt(() => fs.renameSync(draft, cache));
  return paths;
}
