import { execFile } from "node:child_process";
import fs from "node:fs";
import { dirname, join } from "node:path";
import { promisify } from "node:util";
import { messageOf } from "../../../core/errors.ts";
import { sandboxProblems } from "../../../core/wording/commands.ts";
import { realPath } from "../../../system/paths.ts";
import type { Backend, SandboxSetup } from "../backend.ts";
import { Caches } from "../caches.ts";
import { HiddenFinder } from "../hidden-finder.ts";
import { findProgram, trustedPath } from "../host-paths.ts";
import type { Reach } from "../reach.ts";
import { type Medium, memoryVolume, type Scratch } from "../scratch.ts";
import { Bubblewrap } from "./backend.ts";
import { type Programs, startContainer } from "./container.ts";
import { systemMounts, viewOfMachine } from "./machine-view.ts";
import { Overlay } from "./overlay.ts";

const namespaceTrouble = /namespace|uid.map|RTM_NEW|mount proc|make \/ slave/i;

/** Tries bubblewrap on this very workspace. Throws the diagnosis if it cannot confine commands. */
export async function openBubblewrap(
  setup: SandboxSetup,
  reach: Reach,
  bwrap: string,
  scratch: Scratch,
): Promise<Backend> {
  const { root } = setup.workspace;
  const programs = await checkPrograms(bwrap, trustedPath(setup));
  const owner = fs.statSync(root);
  if (process.getuid?.() === 0 && owner.uid !== 0 && (owner.mode & 0o007) !== 0o007)
    throw new Error(sandboxProblems.otherOwner);

  const folder = newFolder(scratch);
  scratch.discard(folder);
  const view = viewOfMachine(setup, reach, dirname(dirname(folder)));
  const caches = new Caches(setup, reach, view.home);
  const finder = new HiddenFinder(setup, reach, () => scratch.newFolder());
  const bubblewrap = new Bubblewrap(setup, programs, reach, view, caches, finder);
  // Only our own user and group exist in the namespace, and overlayfs cannot copy a file of anyone else's.
  const isOurs = owner.uid === process.getuid?.() && owner.gid === process.getgid?.();
  const medium = isOurs ? await mediumForOverlays(bubblewrap, setup, reach, scratch) : undefined;
  if (!medium) await checkLaunch(programs);
  await dropUnusable(caches, bubblewrap, scratch);
  view.shown.push(...caches.folders.map(({ shown }) => shown));
  const overlay = medium !== undefined;
  return {
    confinement: { confined: true, overlay },
    medium,
    start: (launch) => bubblewrap.start(launch, overlay && !launch.direct),
    close: () => finder.history.close(),
  };
}

/** Memory is tried first, because taking an overlay down flushes the whole volume that holds its top layer. */
async function mediumForOverlays(bubblewrap: Bubblewrap, { limits }: SandboxSetup, reach: Reach, scratch: Scratch) {
  const media: Medium[] = freeBytes(memoryVolume) >= 2 * limits.changedBytes ? ["memory", "disk"] : ["disk"];
  for (const medium of media) {
    try {
      const folder = scratch.newFolder(medium);
      await tryOverlays(bubblewrap, reach.trees, folder).finally(() => scratch.discard(folder));
      return medium;
    } catch {
      // If bubblewrap itself is at fault, `checkLaunch` says how.
    }
  }
  return undefined;
}

/** A cache that cannot be overlaid, such as one with a volume mounted in it, would keep every command from starting. */
async function dropUnusable({ folders }: Caches, bubblewrap: Bubblewrap, scratch: Scratch): Promise<void> {
  const works = (some: typeof folders) => {
    const layers = scratch.newFolder();
    const mounts = some.flatMap(({ real }, index) =>
      new Overlay(real, join(layers, `${index}`), bubblewrap.runScript).mountAt(`/${index}`),
    );
    const tried = bubblewrap.runScript(mounts, "", "").finally(() => scratch.discard(layers));
    return tried.then(
      () => true,
      () => false,
    );
  };
  if (folders.length === 0 || (await works(folders))) return;
  for (const cache of [...folders]) if (!(await works([cache]))) folders.splice(folders.indexOf(cache), 1);
}

function freeBytes(volume: string): number {
  try {
    const { bavail, bsize } = fs.statfsSync(volume);
    return bavail * bsize;
  } catch {
    return 0;
  }
}

function newFolder(scratch: Scratch): string {
  try {
    return scratch.newFolder();
  } catch (error) {
    throw new Error(sandboxProblems.noTemp(messageOf(error)));
  }
}

/** Throws the diagnosis if either is unfit. */
export async function checkPrograms(bwrap: string, path: string[]): Promise<Programs> {
  await checkVersion(bwrap);
  const bash = findProgram("bash", ["/bin", "/usr/bin", ...path]);
  if (!bash) throw new Error(sandboxProblems.noBash);
  return { bwrap, bash: realPath(bash) };
}

async function checkVersion(bwrap: string): Promise<void> {
  const { stdout } = await promisify(execFile)(bwrap, ["--version"], { env: {}, timeout: 30_000 }).catch(
    (error: Error & { stderr?: string }) => {
      throw new Error(sandboxProblems.launcher(bwrap, error.stderr?.trim() || error.message));
    },
  );
  const [version, major, minor] = /(\d+)\.(\d+)[.\d]*/.exec(stdout) ?? [];
  if (!version) throw new Error(sandboxProblems.launcher(bwrap, "it gave no version"));
  if (Number(major) === 0 && Number(minor) < 12) throw new Error(sandboxProblems.tooOld(version));
}

/** Throws the diagnosis if bubblewrap cannot start an empty script. */
export async function checkLaunch({ bwrap, bash }: Programs): Promise<void> {
  try {
    const options = [...systemMounts(), "--proc", "/proc"];
    const { code, signal } = await (await startContainer({ bwrap, bash, options, script: "" })).ended;
    if (code !== 0) throw new Error(`exit status ${code ?? signal}`);
  } catch (error) {
    const said = messageOf(error);
    throw new Error(
      namespaceTrouble.test(said) ? sandboxProblems.namespaces(said) : sandboxProblems.launcher(bwrap, said),
    );
  }
}

/** Some volumes take an overlay but cannot mark a folder as made anew, so that is tried too, on a folder of ours. */
async function tryOverlays(bubblewrap: Bubblewrap, trees: string[], folder: string): Promise<void> {
  const sample = join(folder, "sample");
  fs.mkdirSync(join(sample, "lower/folder/old"), { recursive: true });
  const mounts = [
    ...["--proc", "/proc"],
    ...trees.flatMap((tree, index) =>
      new Overlay(tree, join(folder, `${index}`), bubblewrap.runScript).mountAt(`/${index}`),
    ),
    ...new Overlay(join(sample, "lower"), sample, bubblewrap.runScript).mountAt("/sample"),
  ];
  const script = "cd /sample && rm -r folder && mkdir folder && [[ ! -e folder/old ]]";
  await bubblewrap.runScript(mounts, script, "");
}
