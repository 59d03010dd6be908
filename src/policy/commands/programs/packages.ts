import { wordSet } from "../arguments.ts";
import { subcommandPositions } from "../options.ts";
import type { Argument, Conduct } from "../types.ts";

interface Manager {
  /** Subcommands that install, and may rewrite the lockfile. */
  locking?: string;
  /** Subcommands that install, and leave any lockfile alone. */
  installing?: string;
  /** Subcommands that rewrite the lockfile and install nothing. */
  relocking?: string;
  online?: string;
}

const node: Manager = {
  locking: "install i in add update up upgrade uninstall remove rm un dedupe prune link install-test it",
  installing: "ci clean-install create",
  online: "view info show search outdated audit ping login whoami",
};
const pip: Manager = { installing: "install uninstall", online: "download index" };
const system: Manager = { installing: "install reinstall upgrade add remove purge create", online: "update search" };

const MANAGERS = new Map<string, Manager>([
  ...["npm", "pnpm", "yarn", "bun"].map((name) => [name, node] as const),
  ...["pip", "pip3", "pipx"].map((name) => [name, pip] as const),
  ...[...wordSet("apt apt-get apk dnf yum brew conda mamba micromamba gem")].map((name) => [name, system] as const),
  ["uv", { locking: "add remove sync", installing: "pip tool", relocking: "lock" }],
  ["poetry", { locking: "add remove install update", relocking: "lock" }],
  ["pipenv", { locking: "install uninstall update", installing: "sync", relocking: "lock" }],
  ["cargo", { locking: "add remove", installing: "install fetch", relocking: "update generate-lockfile" }],
  ["go", { locking: "get mod", installing: "install" }],
  ["bundle", { locking: "install add update remove", relocking: "lock" }],
  ["composer", { locking: "install require update remove" }],
]);

const FROZEN = wordSet("--frozen-lockfile --immutable --locked --frozen --no-package-lock --no-save -g --global");

export function judgePackageManager(name: string, args: Argument[]): Conduct | undefined {
  const manager = MANAGERS.get(name);
  if (!manager) return undefined;
  const verbs = subcommandPositions(args).map((at) => args[at]?.text ?? "");
  const asks = args.some(({ text }) => /^(-v|-h|--version|--help)$/.test(text));
  if (verbs.length === 0 && !asks && (name === "yarn" || name === "bundle")) verbs.push("install");
  const does = (list = "") => verbs.some((verb) => verb !== "" && wordSet(list).has(verb));

  if (does("publish unpublish deprecate yank push")) {
    const rehearsal = args.some(({ value }) => value === "--dry-run");
    return { usesNetwork: true, destroys: !rehearsal, note: rehearsal ? undefined : "changes a public registry" };
  }
  const locking = does(manager.locking) || (does("audit") && args.some(({ value }) => value === "fix"));
  const installs = locking || does(manager.installing);
  const changesLockfile = (locking || does(manager.relocking)) && !args.some(({ text }) => FROZEN.has(text));
  if (installs || changesLockfile) return { installs, changesLockfile, usesNetwork: true, safeToRetry: true };
  return { usesNetwork: does(manager.online), note: "may write or run the project's code" };
}
