import fs from "node:fs";
import { serverSandboxWords } from "../../../core/wording/server-sandbox.ts";
import { isInside } from "../../../system/paths.ts";
import type { Launch } from "../backend.ts";
import { type Frozen, frozenPaths, setAsideNew } from "../direct-guard.ts";
import { HiddenFinder, repeat } from "../hidden-finder.ts";
import type { Scratch } from "../scratch.ts";
import type { Survey } from "../survey.ts";
import type { ServerPlan } from "./plan.ts";

export type Covers = Awaited<ReturnType<typeof findCovers>>;

/** What is hidden or protected in a server's folders. It writes in place and runs for long, so it is held like a job. */
export async function findCovers({ setup, reach }: ServerPlan, scratch: Scratch, folder: string) {
  const launch: Launch = {
    ...{ command: "", session: "", principal: {}, direct: true, background: true },
    ...{ folder: () => folder, sessionFolder: () => folder, onOutput() {}, onExcess() {} },
  };
  const finder = new HiddenFinder(setup, reach, () => scratch.newFolder());
  const hidden = await finder.find(launch, []);
  const isWritable = (path: string) => reach.writable().some((top) => isInside(reach.absolute(path), top));
  const frozenIn = (survey: Survey): Frozen =>
    new Map([...frozenPaths(reach.root, survey, true)].filter(([path]) => isWritable(path)));
  const frozen = frozenIn(hidden.survey);

  /** A file that is replaced by a rename, as editors save, sheds its cover. Git's folder is covered as a whole. */
  const stampOf = (survey: Survey) => {
    const paths = [...survey.hidden.filter((path) => !setup.workspace.isReserved(path)), ...frozenIn(survey).keys()];
    const isInGit = (path: string) => survey.repositories.some((top) => path.startsWith(`${top}/`));
    return paths
      .filter((path) => survey.hidden.includes(path) || !isInGit(path))
      .map((path) => {
        const stat = fs.lstatSync(reach.absolute(path), { throwIfNoEntry: false });
        return `${path} ${stat?.ino} ${stat?.birthtimeMs}`;
      })
      .sort()
      .join("\0");
  };
  const stamp = stampOf(hidden.survey);

  /** Looks again, and sets aside the hooks and settings of any repository that the server may have made. */
  function isOutdated(): boolean {
    const now = finder.surveyor.survey(launch);
    const own = (paths: string[]) => paths.filter(isWritable);
    const inWritable = {
      ...now,
      guarded: own(now.guarded),
      repositories: own(now.repositories),
      pointers: own(now.pointers),
    };
    setAsideNew(reach.root, frozenPaths(reach.root, hidden.survey, true), inWritable, finder.git, new Set());
    return stampOf(now) !== stamp;
  }

  return {
    ...hidden,
    launch,
    git: finder.git,
    frozen: [...frozen.keys(), ...reach.read.map((path) => reach.pathOf(path)).filter(isWritable)],
    isOutdated,
    /** Until the function returned is called. */
    watch(stop: (why: string) => void) {
      return repeat(async () => isOutdated() && stop(serverSandboxWords.outdated));
    },
    close: () => finder.history.close(),
  };
}
