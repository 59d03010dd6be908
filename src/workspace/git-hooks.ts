import { dirname, join, resolve } from "node:path";
import { ancestorsOf } from "../core/paths.ts";
import { isInside, realPath } from "../system/paths.ts";
import { type GitPlace, runGit } from "./git.ts";
import { findProject } from "./project.ts";
import { entriesOf, smallText, statOf } from "./sandbox/host-paths.ts";

type Setting = [key: string, value: string];

/** Where a repository's hooks really are, and the files that its `settings` include. These need not exist. */
export function hookPaths(gitFolder: string, checkouts: string[], settings: Setting[]): string[] {
  const named = settings.flatMap(([key, value]) => {
    // Husky's hooks in `.husky/_` only run their namesakes one folder up.
    if (key === "core.hookspath") return checkouts.map((top) => resolve(top, value).replace(/\/_$/, ""));
    return /^include(if\..+)?\.path$/.test(key) ? resolve(gitFolder, value) : [];
  });
  const links = [join(gitFolder, "hooks"), ...named].flatMap((hooks) =>
    entriesOf(hooks).flatMap((entry) => (entry.isSymbolicLink() ? join(hooks, entry.name) : [])),
  );
  return [join(gitFolder, "hooks"), ...named, ...links];
}

/** Tells whether git would run a file of the workspace as a hook, or read it as settings. */
export function gitHookFinder(place: GitPlace): (path: string) => boolean {
  const { root } = place.workspace;
  const parsed = new Map<string, { text: string; settings: Setting[] }>();
  const settingsOf = (gitFolder: string): Setting[] => {
    const text = smallText(join(gitFolder, "config"));
    const known = parsed.get(gitFolder);
    if (known?.text === text) return known.settings;
    const args = ["--git-dir", gitFolder, "config", "--null", "--get-regexp", "^(core\\.hookspath|include.*\\.path)$"];
    const found = runGit(place, args)?.matchAll(/([^\n\0]+)\n([^\0]*)\0/g) ?? [];
    const settings = [...found].map(([, key = "", value = ""]): Setting => [key, value]);
    parsed.set(gitFolder, { text, settings });
    return settings;
  };
  let project: ReturnType<typeof findProject> | undefined;

  return (path) => {
    // The next `npm install` turns these on, if they are not on yet.
    if (/(^|\/)\.husky\/./i.test(path)) return true;
    project ??= findProject(root);
    const nested = [".", ...ancestorsOf(path)].map((folder) => join(root, folder, ".git"));
    const repositories = new Map(nested.filter((one) => statOf(one)?.isDirectory()).map((one) => [one, dirname(one)]));
    if (project.gitFolder && project.checkout) repositories.set(project.gitFolder, project.checkout);
    return [...repositories]
      .flatMap(([gitFolder, checkout]) => hookPaths(gitFolder, [checkout], settingsOf(gitFolder)))
      .map(realPath)
      .some((hook) => !isInside(root, hook) && isInside(join(root, path), hook));
  };
}
