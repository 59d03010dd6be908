import fs from "node:fs";
import { basename, dirname, join, relative } from "node:path";
import { gitFilterRefusal, historyWords, otherWorktreeRefusal } from "../../core/wording/commands.ts";
import { runGit } from "../git.ts";
import type { SandboxSetup } from "./backend.ts";
import { looksSecret } from "./environment.ts";
import { type GitEntry, isHarmless } from "./harmless-git-settings.ts";
import { smallText, statOf } from "./host-paths.ts";
import type { Reach } from "./reach.ts";

/** With the harmless ones, these are the user's settings that a confined git gets. None holds a credential. */
const preferences =
  /^(alias|status|log|diff|merge|rebase|stash|grep|blame|pretty|format|apply|clean|filter\.lfs)\.|^(branch|tag)\.sort$|^safe\.directory$|^protocol\.file\.allow$/;

/** How a confined git is to treat stand-ins. */
export interface Treatment {
  /** It tracks some, and is to compare files by no more than a stand-in has in common with the real one. */
  byTimeAndSize: boolean;
  hasHiddenHistory: boolean;
  /** Flags in the index keep it from them instead. */
  isMarked: boolean;
  /** Paths that must not get a stand-in from the history, where nothing could refuse that afterwards. */
  notCheckedOut?: string[];
}

/** Reads git's settings with git itself, since any other parser could be made to disagree with it. */
export class GitSettings {
  private own: GitEntry[] | undefined;

  constructor(
    private readonly setup: SandboxSetup,
    private readonly reach: Reach,
  ) {}

  /** Nothing, if git is missing or cannot read it. */
  parse(content: Uint8Array | string): GitEntry[] | undefined {
    return content.length === 0 ? [] : this.list(["--file", "-", "--no-includes"], "/", content);
  }

  /** The files at or under these paths that git tracks, and whether their repository runs them through a filter. */
  tracked(paths: string[]): Map<string, { hasFilter: boolean }> {
    const found = new Map<string, { hasFilter: boolean }>();
    for (const [cwd, inner] of this.byCheckout(paths)) {
      if (!statOf(join(cwd, ".git"))) continue;
      const input = runGit(this.setup, ["--literal-pathspecs", "ls-files", "-z", "--", ...inner], { cwd });
      const fields = input ? runGit(this.setup, ["check-attr", "-z", "--stdin", "filter"], { cwd, input }) : undefined;
      for (const [, path = "", filter] of fields?.matchAll(/([^\0]+)\0filter\0([^\0]*)\0/g) ?? [])
        found.set(this.reach.pathOf(join(cwd, path)), { hasFilter: filter !== "unspecified" });
    }
    return found;
  }

  /** Writes `gitconfig` for a confined git into `folder`, which that git sees at `shownAt`. */
  writeConfined(folder: string, shownAt: string, hidden: string[], treatment: Treatment): void {
    const { byTimeAndSize, hasHiddenHistory, isMarked, notCheckedOut = [] } = treatment;
    const literal = (path: string) => path.replace(/[\\*?[ ]/g, "\\$&").replace(/\n/g, "?");
    const ignored = [...this.byCheckout(hidden).values()].flat().map((path) => `/${literal(path)}`);
    const names = [...new Set(hidden.map((path) => basename(path).replace(/[\\*?[\s"!#]/g, "?")))];
    const filtered = names.flatMap((name) => [`${name} filter=legato`, `**/${name}/** filter=legato`]);
    for (const path of notCheckedOut) filtered.push(`/${path.replace(/[\\*?[\s"]/g, "?")} filter=legato`);
    const entries: GitEntry[] = [
      ...this.usersOwn().filter(
        (entry) => (isHarmless(entry) || preferences.test(entry[0])) && !looksSecret("", entry[1]),
      ),
      ...this.usersHooks(),
      ...this.reach
        .otherWorktrees()
        .map(({ records }): GitEntry => [`includeIf.gitdir:${literal(records)}.path`, "elsewhere"]),
      ["core.excludesFile", `${shownAt}/gitignore`],
      ["core.attributesFile", `${shownAt}/gitattributes`],
      ...standInFilter(`${shownAt}/hidden`, isMarked, notCheckedOut.length > 0),
      // A stand-in has only the size and time of the real file, and by those git must take it for unchanged.
      ...(byTimeAndSize ? statByTimeAndSize : []),
      // No pack can be added there, so what is fetched has to be stored object by object.
      ...(hasHiddenHistory ? [["transfer.unpackLimit", "1000000000"] satisfies GitEntry] : []),
      // Housekeeping would go on in the background, where it is killed.
      ["gc.auto", "0"],
      ["maintenance.auto", "false"],
    ];
    const write = (name: string, lines: string[]) => fs.writeFileSync(join(folder, name), `${lines.join("\n")}\n`);
    write("gitconfig", entries.map(asSetting));
    // To git, the files of a worktree that it cannot see are all deleted. This makes it refuse to read that index.
    write("elsewhere", [asSetting(["index.threads", otherWorktreeRefusal])]);
    write("gitignore", [this.usersFile("core.excludesfile", "ignore"), ...ignored]);
    write("gitattributes", [this.usersFile("core.attributesfile", "attributes"), ...filtered]);
  }

  /** The setting for the hooks that the user runs in every repository, if there is one. */
  usersHooks(): GitEntry[] {
    const path = this.usersOwn().findLast(([key]) => key === "core.hookspath")?.[1];
    return path ? [["core.hookspath", path.replace(/^~(?=\/)/, () => this.setup.env.HOME ?? "~")]] : [];
  }

  /** The user signs commits, with a key that no confined command has. */
  leavesUnsigned(command: string): boolean {
    const signs = this.usersOwn().findLast(([key]) => key === "commit.gpgsign")?.[1] === "true";
    return signs && /\bgit\b.*\b(commit|merge|rebase|cherry-pick|revert)\b/.test(command);
  }

  /** Each path as its own repository names it. Where there is none, one may yet be made in the workspace. */
  byCheckout(paths: string[]): Map<string, string[]> {
    const { reach } = this;
    const checkoutOf = (folder: string): string => {
      if (!reach.holds(folder)) return reach.root;
      return statOf(join(folder, ".git")) ? folder : checkoutOf(dirname(folder));
    };
    const groups = new Map<string, string[]>();
    for (const path of paths.map((one) => reach.absolute(one))) {
      const top = checkoutOf(dirname(path));
      groups.set(top, [...(groups.get(top) ?? []), relative(top, path)]);
    }
    return groups;
  }

  private usersFile(key: string, usualName: string): string {
    const { HOME = "/", XDG_CONFIG_HOME = join(HOME, ".config") } = this.setup.env;
    const named = this.usersOwn().findLast(([name]) => name === key)?.[1];
    return smallText(named?.replace(/^~(?=\/)/, () => HOME) ?? join(XDG_CONFIG_HOME, "git", usualName));
  }

  private usersOwn(): GitEntry[] {
    // In the workspace, because a name may be set for the repositories under one folder.
    this.own ??= this.list(["--global", "--includes"], this.reach.root) ?? [];
    return this.own;
  }

  private list(source: string[], cwd: string, input?: Uint8Array | string): GitEntry[] | undefined {
    return runGit(this.setup, ["config", ...source, "--list", "--null"], { cwd, input })
      ?.split("\0")
      .slice(0, -1)
      .map((record) => {
        // A key with no value at all is true.
        const [key = "", ...lines] = record.split("\n");
        return [key, lines.length > 0 ? lines.join("\n") : "true"];
      });
  }
}

const statByTimeAndSize: GitEntry[] = [
  ["core.checkStat", "minimal"],
  ["core.trustctime", "false"],
];

/** Whenever git reads a stand-in it gets what its index already has, or else fails, so that it can never commit one. */
function standInFilter(standIns: string, isMarked: boolean, guardsCheckout: boolean): GitEntry[] {
  const refuse = (why: string) => `{ echo %f: "${why}" >&2; exit 1; }`;
  // Where the index is marked, what it has is a stand-in too.
  const fromIndex = `${isMarked ? "" : "git cat-file blob :%f 2>/dev/null || "}${refuse(gitFilterRefusal)}`;
  const isStandIn = `head -c 100 "$f" | grep -qF "${historyWords.standIn("").trim()}"`;
  const guarded = `f=$(mktemp); trap 'rm "$f"' EXIT; cat >"$f"; ${isStandIn} && ${refuse(historyWords.notCheckedOut)}; cat "$f"`;
  return [
    ["filter.legato.clean", `if [ %f -ef "${standIns}$PWD/"%f ]; then cat >/dev/null; ${fromIndex}; else cat; fi`],
    ["filter.legato.smudge", guardsCheckout ? guarded : "cat"],
    ["filter.legato.required", "true"],
  ];
}

function asSetting([key, value]: GitEntry): string {
  const quoted = (text: string) => `"${text.replace(/["\\]/g, "\\$&").replace(/\n/g, "\\n")}"`;
  const [, section, subsection, name] = /^([^.]*)(?:\.(.*))?\.([^.]*)$/s.exec(key) ?? [];
  return `[${section}${subsection === undefined ? "" : ` ${quoted(subsection)}`}]\n${name} = ${quoted(value)}`;
}
