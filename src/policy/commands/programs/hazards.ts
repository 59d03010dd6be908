import { mayStartWith, wordSet } from "../arguments.ts";
import { isSweeping, locate, staysInWorkspace } from "../folders.ts";
import { hasOption, operandsOf } from "../options.ts";
import type { Argument, Folders } from "../types.ts";

const WIPES = /^(dd|shred|wipefs|blkdiscard|mkfs(\..+)?|mke2fs|mkswap|[cs]?fdisk|parted|dropdb)$/;
const STOPS = wordSet("shutdown reboot halt poweroff killall pkill");
const DATABASES = wordSet("psql mysql mariadb sqlite3 duckdb mongo mongosh redis-cli sqlcmd clickhouse-client");
const DROPS =
  /\b(drop\s+(table|database|schema|column|owned)|truncate|delete\s+from|flush(all|db)|dropDatabase|deleteMany)\b|\.drop\(/i;

/** Words that make a program remove or publish something that no journal can bring back. */
const FINAL_WORDS = new Map(
  Object.entries({
    docker: "push prune rm rmi --volumes",
    podman: "push prune rm rmi",
    kubectl: "delete drain",
    helm: "uninstall delete",
    terraform: "destroy apply",
    tofu: "destroy apply",
    pulumi: "destroy up",
    aws: "rm rb terminate-instances delete-stack delete-table delete-bucket delete-db-instance --delete",
    gcloud: "delete",
    az: "delete",
    gh: "delete",
    twine: "upload",
    mvn: "deploy",
    gradle: "publish",
    lerna: "publish",
    changeset: "publish",
    prisma: "reset --force-reset",
    rsync: "--delete --delete-after --delete-before --delete-during",
    crontab: "-r",
  }),
);

/** What makes this command dangerous, if anything does. `input` is the text known to reach its standard input. */
export function hazardOf(name: string, args: Argument[], folders: Folders, input = ""): string | undefined {
  if (WIPES.test(name)) return "overwrites data beyond recovery";
  if (STOPS.has(name)) return "stops processes that it did not start";
  if (DATABASES.has(name) && [input, ...args.map(({ text }) => text)].some((text) => DROPS.test(text))) {
    return "deletes data from a database";
  }
  const finalWords = FINAL_WORDS.get(name);
  if (finalWords && args.some(({ text }) => wordSet(finalWords).has(text))) return "deletes or publishes for good";
  if (name === "gh" && args[0]?.value === "release" && args[1]?.value === "create") return "publishes a release";

  const targets = operandsOf(args);
  if (name === "rm" || name === "rimraf") {
    const recursive = name === "rimraf" || hasOption(args, "-r -R --recursive");
    const sweeping = targets.filter((target) => isSweeping(target, folders));
    // In `rm $FLAGS /`, the computed word may be the missing option.
    const mayBeRecursive = args.some((arg) => arg.value === undefined && mayStartWith(arg, "-"));
    if (recursive ? sweeping.length > 0 : mayBeRecursive && sweeping.some(({ value }) => value !== undefined)) {
      return "may remove the whole workspace, its history or files outside it";
    }
  }
  const leaves = ({ value }: Argument) => !locate(value, folders).every(staysInWorkspace);
  if (/^ch(mod|own|grp)$/.test(name) && hasOption(args, "-R --recursive") && targets.slice(1).some(leaves)) {
    return "may change permissions across a tree outside the workspace";
  }
  return undefined;
}
