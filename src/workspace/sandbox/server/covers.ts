import fs from "node:fs";
import { join } from "node:path";
import { serverSandboxWords } from "../../../core/wording/server-sandbox.ts";
import { AGENT_SETTINGS } from "../../../policy/sensitive.ts";
import { attempt } from "../../../system/errors.ts";
import { isInside, realPath } from "../../../system/paths.ts";
import type { Launch } from "../backend.ts";
import { frozenPaths, setAsideNew } from "../direct-guard.ts";
import { HiddenFinder, repeat } from "../hidden-finder.ts";
import type { Scratch } from "../scratch.ts";
import type { Survey } from "../survey.ts";
import { closeGaps } from "./gaps.ts";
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
  try {
    closeGaps(reach, hidden.survey, finder.surveyor);
  } catch (error) {
    await finder.history.close();
    throw error;
  }
  const isWritable = (path: string) => reach.writable().some((top) => isInside(reach.absolute(path), top));
  const agentSettings = [reach.root, ...reach.writable()].flatMap((top) =>
    AGENT_SETTINGS.map((name) => reach.pathOf(realPath(join(top, name)))),
  );
  const frozenIn = (survey: Survey) => {
    const policyFiles = [...survey.policyFiles, ...agentSettings];
    return [...frozenPaths(reach.root, { ...survey, policyFiles }, true).keys()].filter(isWritable);
  };

  /** A file that is replaced by a rename, as editors save, sheds its cover. Git's folder is covered as a whole. */
  const stampsOf = (survey: Survey) => {
    const isInGit = (path: string) => survey.repositories.some((top) => path.startsWith(`${top}/`));
    const paths = [
      ...survey.hidden.filter((path) => !setup.workspace.isReserved(path)),
      ...[...frozenIn(survey), ...survey.guarded.filter(isWritable)].filter((path) => !isInGit(path)),
      ...survey.sockets,
    ];
    return new Map(paths.map((path) => [path, identityOf(reach.absolute(path))]));
  };
  const stamps = stampsOf(hidden.survey);

  /** Looks again, and sets aside the hooks and settings of any repository that the server may have made. */
  function whyOutdated(): string | undefined {
    const now = finder.surveyor.survey(launch);
    const own = (paths: string[]) => paths.filter(isWritable);
    const inWritable = {
      ...now,
      guarded: own(now.guarded),
      repositories: own(now.repositories),
      pointers: own(now.pointers),
    };
    setAsideNew(reach.root, frozenPaths(reach.root, hidden.survey, true), inWritable, finder.git, new Set());
    const stampsNow = stampsOf(now);
    // A socket that has gone exposes nothing.
    const known = [...stamps.keys()].filter((path) => !hidden.survey.sockets.includes(path));
    const changed = [...stampsNow.keys(), ...known].find((path) => stampsNow.get(path) !== stamps.get(path));
    return changed && serverSandboxWords.outdated(changed);
  }

  return {
    ...hidden,
    launch,
    git: finder.git,
    frozen: [...frozenIn(hidden.survey), ...reach.read.map((path) => reach.pathOf(path)).filter(isWritable)],
    whyOutdated,
    /** Until the function returned is called. */
    watch(stop: (why: string) => void) {
      return repeat(async () => {
        const why = whyOutdated();
        if (why) stop(why);
      });
    },
    close: () => finder.history.close(),
  };
}

function identityOf(path: string): string {
  let identity = "missing";
  attempt(() => {
    const { ino, birthtimeMs } = fs.lstatSync(path);
    identity = `${ino} ${birthtimeMs}`;
  });
  return identity;
}
