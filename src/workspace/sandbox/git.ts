import { spawnSync } from "node:child_process";
import { join } from "node:path";
import type { SandboxSetup } from "./backend.ts";
import { findProgram, smallText, trustedPath } from "./host-paths.ts";

export type GitEntry = [key: string, value: string];

const passedKeys = ["user.name", "user.email", "init.defaultbranch", "core.autocrlf"];

/** Reads git's settings with git itself, since any other parser could be made to disagree with it. */
export class GitSettings {
  private readonly program: string | undefined;
  private own: Map<string, string> | undefined;

  constructor(private readonly setup: SandboxSetup) {
    this.program = findProgram("git", trustedPath(setup));
  }

  /** Nothing, if git is missing or cannot read it. */
  parse(content: Uint8Array | string): GitEntry[] | undefined {
    return content.length === 0 ? [] : this.list(["--file", "-", "--no-includes"], "/", content);
  }

  /** A settings file for a confined git, with the user's name and none of the user's credentials. */
  confinedConfig(excludesFile: string): string {
    const entries: GitEntry[] = [
      ["include.path", "/etc/gitconfig"],
      ...[...this.usersOwn()].filter(([key]) => passedKeys.includes(key)),
      ["core.excludesFile", excludesFile],
      // Housekeeping would go on in the background, where it is killed.
      ["gc.auto", "0"],
      ["maintenance.auto", "false"],
    ];
    const quoted = (value: string) => `"${value.replace(/["\\]/g, "\\$&").replace(/\n/g, "\\n")}"`;
    return entries.map(([key, value]) => `[${key.replace(".", "]\n")} = ${quoted(value)}\n`).join("");
  }

  /** What the user's git ignores everywhere, and the hidden paths, at which `git add .` would otherwise fail. */
  excludes(hidden: string[]): string {
    const { HOME = "/", XDG_CONFIG_HOME = join(HOME, ".config") } = this.setup.env;
    const own = this.usersOwn()
      .get("core.excludesfile")
      ?.replace(/^~(?=\/)/, () => HOME);
    const patterns = hidden.map((path) => `/${path.replace(/[\\*?[ ]/g, "\\$&").replace(/\n/g, "?")}`);
    return [smallText(own ?? join(XDG_CONFIG_HOME, "git/ignore")), ...patterns, ""].join("\n");
  }

  private usersOwn(): Map<string, string> {
    // In the workspace, because a name may be set for the repositories under one folder.
    this.own ??= new Map(this.list(["--global", "--includes"], this.setup.workspace.root));
    return this.own;
  }

  private list(source: string[], cwd: string, input?: Uint8Array | string): GitEntry[] | undefined {
    if (!this.program) return undefined;
    const { HOME, XDG_CONFIG_HOME, GIT_CONFIG_GLOBAL } = this.setup.env;
    const { status, stdout } = spawnSync(this.program, ["config", ...source, "--list", "--null"], {
      cwd,
      input,
      env: { HOME, XDG_CONFIG_HOME, GIT_CONFIG_GLOBAL },
      encoding: "utf8",
      timeout: 10_000,
    });
    if (status !== 0) return undefined;
    return stdout
      .split("\0")
      .slice(0, -1)
      .map((record) => {
        const [key = "", ...lines] = record.split("\n");
        return [key, lines.join("\n")];
      });
  }
}

/** Git has too many settings that name a program to list them, so these are the ones known not to. */
const harmlessKeys = new RegExp(
  `^(${[
    "core\\.(repositoryformatversion|filemode|bare|logallrefupdates|ignorecase|precomposeunicode|symlinks)",
    "core\\.(autocrlf|safecrlf|eol|quotepath|abbrev|whitespace|longpaths|sparsecheckout|sparsecheckoutcone)",
    "(user|author|committer)\\.(name|email)",
    "extensions\\.(objectformat|refstorage|worktreeconfig)",
    "branch\\..+\\.(merge|rebase|description)",
    "remote\\..+\\.(fetch|push|tagopt|prune|mirror|promisor|partialclonefilter)",
    "submodule\\.(.+\\.)?(active|branch)",
    "(color|advice)\\..+",
    "init\\.defaultbranch|pull\\.(rebase|ff)|push\\.(default|autosetupremote|followtags)|fetch\\.prune",
    "merge\\.(ff|conflictstyle)|rebase\\.(autosquash|autostash)|rerere\\.enabled|diff\\.(renames|algorithm)",
    "gc\\.auto|index\\.sparse|lfs\\.repositoryformatversion",
  ].join("|")})$`,
);
const addressKeys = /^(remote\..+\.(url|pushurl)|submodule\..+\.url|branch\..+\.(remote|pushremote))$/;
/** An option, or an address that git hands to a helper program. */
const unsafeAddress = /^-|^[\w+.-]*::|^(?!(https?|ssh|git|file):)[\w+.-]+:\/\/|^ssh:\/\/-/;

export function isHarmless([key, value]: GitEntry): boolean {
  if (key === "commit.gpgsign" || key === "tag.gpgsign") return value === "false";
  return addressKeys.test(key) ? !unsafeAddress.test(value) : harmlessKeys.test(key);
}
