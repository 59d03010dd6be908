import fs from "node:fs";
import { serverSandboxWords as words } from "../../../core/wording/server-sandbox.ts";
import { attempt } from "../../../system/errors.ts";
import { isInside } from "../../../system/paths.ts";
import { frozenPaths } from "../direct-guard.ts";
import { statOf } from "../host-paths.ts";
import type { Reach } from "../reach.ts";
import type { Survey, Surveyor } from "../survey.ts";
import { followLinks } from "./own-code.ts";

/**
 * Neither a missing path nor a symlink can be made read-only, and git and policy read some paths with no question asked.
 * So this makes a missing hooks folder, empty, and throws if the server could still supply one of those paths.
 */
export function closeGaps(reach: Reach, survey: Survey, surveyor: Surveyor): void {
  const frozenFolders = [...frozenPaths(reach.root, survey, true)].flatMap(([path, target]) =>
    target === undefined ? reach.absolute(path) : [],
  );
  const canChange = (path: string) =>
    reach.writable().some((top) => isInside(path, top)) && !frozenFolders.some((folder) => isInside(path, folder));
  const repositories = [...survey.repositories, ...reach.outerRepositories()];

  const hooksFolders = repositories.flatMap((folder) => surveyor.hooksOf(folder, (key) => key === "core.hookspath"));
  for (const path of hooksFolders.filter((path) => !statOf(path))) {
    // This fails for a symlink that leads nowhere, which is refused below.
    if (canChange(followLinks(path, new Map()))) attempt(() => fs.mkdirSync(path, { recursive: true }));
  }

  const settings = survey.guarded.filter((path) => path === "legato.yaml");
  const found = [...survey.pointers, ...settings].map((path) => reach.absolute(path));
  for (const path of [...repositories.flatMap((folder) => surveyor.hooksOf(folder)), ...found]) {
    const links = new Map<string, string>();
    const real = followLinks(path, links);
    const link = [...links.keys()].find(canChange);
    if (link) throw new Error(words.replaceableLink(link));
    if (!statOf(real) && canChange(real)) throw new Error(words.creatable(real));
  }
}
