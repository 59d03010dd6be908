import { wordSet } from "../arguments.ts";
import { hasOption } from "../options.ts";
import type { Argument, Conduct, Folders } from "../types.ts";
import { judgeGit } from "./git.ts";
import { hazardOf } from "./hazards.ts";
import { judgePackageManager } from "./packages.ts";
import { onlyReads } from "./readers.ts";

export const FILE_WRITERS = wordSet(`rm rmdir unlink rimraf mv cp ln mkdir touch chmod chown chgrp truncate install
  patch mktemp mkfifo split zip`);
export const INTERPRETERS = /^(node|deno|tsx|ts-node|python[\d.]*|ruby|perl|php|lua|rscript|osascript|[gm]?awk|sed)$/;
export const DOWNLOADERS = wordSet("curl wget http https aria2c nc ncat netcat socat");
const ONLINE = wordSet(`ssh scp sftp ftp telnet ping dig nslookup host whois traceroute gh glab aws gcloud az kubectl
  helm terraform tofu pulumi twine`);

/** What a program does with these arguments. */
export function judge(name: string, args: Argument[], folders: Folders, input?: string): Conduct {
  const reads = onlyReads(name, args);
  if (reads) return { readOnly: true };
  if (name === "git") return judgeGit(args);
  if (/^python[\d.]*$/.test(name) && args[0]?.value === "-m" && args[1]?.value === "pip") {
    return judge("pip", args.slice(2), folders);
  }
  const conduct = judgePackageManager(name, args) ?? judgeOther(name, args, reads === false);
  const hazard = hazardOf(name, args, folders, input);
  return hazard ? { ...conduct, destroys: true, safeToRetry: false, note: hazard } : conduct;
}

function judgeOther(name: string, args: Argument[], readsInOtherForms: boolean): Conduct {
  const remote =
    (name === "rsync" && args.some(({ text }) => text.includes(":"))) ||
    (/^(docker|podman)$/.test(name) && args.some(({ text }) => /^(pull|push|login|build)$/.test(text)));
  if (remote || DOWNLOADERS.has(name) || ONLINE.has(name)) return { usesNetwork: true };
  if (FILE_WRITERS.has(name)) {
    const safeToRetry =
      name === "touch" ||
      (name === "mkdir" && hasOption(args, "-p --parents")) ||
      (name === "rm" && hasOption(args, "-f --force"));
    return { safeToRetry, note: "changes files" };
  }
  if (readsInOtherForms) return { note: "may write with these arguments" };
  return { note: INTERPRETERS.test(name) ? "runs code, which may write" : "an unknown program, which may write" };
}
