import { join, resolve } from "node:path";
import { isWithin, parentOf } from "../core/paths.ts";
import { isInside, pathFrom, realPath } from "../system/paths.ts";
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

/** Gives, for one call, the test of whether git would run a file of the workspace as a hook, or read it as settings. */
export function gitHookFinder(place: GitPlace): () => (path: string) => boolean {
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
  const hooksOf = (gitFolder: string, checkout: string) =>
    hookPaths(gitFolder, [checkout], settingsOf(gitFolder))
      .map(realPath)
      .flatMap((hook) => (isInside(root, hook) ? [] : pathFrom(root, hook)));

  return () => {
    const known = new Map<string, string[]>();
    /** The hooks of the repositories that a folder lies in. */
    const hooksAround = (folder: string): string[] => {
      const hooks =
        known.get(folder) ?? (folder === "." ? ofProject() : [...hooksAround(parentOf(folder)), ...ofNested(folder)]);
      known.set(folder, hooks);
      return hooks;
    };
    // The next `npm install` turns Husky's on, if they are not on yet.
    return (path) => /(^|\/)\.husky\/./i.test(path) || hooksAround(parentOf(path)).some((hook) => isWithin(path, hook));
  };

  function ofNested(folder: string): string[] {
    const gitFolder = join(root, folder, ".git");
    return statOf(gitFolder)?.isDirectory() ? hooksOf(gitFolder, join(root, folder)) : [];
  }

  function ofProject(): string[] {
    project ??= findProject(root);
    const { gitFolder, checkout } = project;
    return gitFolder && checkout ? hooksOf(gitFolder, checkout) : ofNested(".");
  }
}
