import type { RunContext } from "../core/conversation/context.ts";
import { newsOf } from "../core/conversation/surroundings.ts";
import { ToolError } from "../core/errors.ts";
import { head, unicodeEscape } from "../core/text.ts";
import { surroundingsWords as words } from "../core/wording/surroundings.ts";
import { defaultsOf } from "../settings/index.ts";
import { gitStateOf } from "../workspace/git-state.ts";
import type { FileWorkspace } from "../workspace/index.ts";
import type { Resources } from "./resources.ts";
import type { Wiring } from "./wiring.ts";

const LISTING_CHARS = 300;
const LONGEST_NAME = 60;
const LONGEST_ROOT = 300;

/** What a run that starts now should be told of where it is. */
export async function surroundingsFor(
  run: RunContext,
  { workspace, policy, mode, layers }: Resources,
  { options, internals }: Wiring,
): Promise<string | undefined> {
  if (!workspace) {
    const hasPlanned = run.plans || run.conversation.surroundings.length > 0;
    return hasPlanned ? newsOf({ facts: [run.plans ? words.plan : words.mode(mode)] }, run.conversation) : undefined;
  }
  // No real git could see the files of a simulated disk.
  const gitEnv = internals.disk ? undefined : (options.env ?? process.env);
  const isUnconfined = defaultsOf(layers).sandbox === "none" || workspace.platform === "win32";
  const facts = [
    words.folder(quoted(workspace.root, LONGEST_ROOT)),
    words.system(workspace.platform),
    words.date(localDay(run.clock.now())),
    run.plans ? words.plan : run.dryRun ? words.dryRun : words.mode(mode),
    isUnconfined ? words.noSandbox : words.sandbox(policy.listsHosts && !run.dryRun),
  ];
  const git = gitEnv && (await gitStateOf(workspace, gitEnv));
  const name = (text: string) => quoted(run.secrets.mask(text), LONGEST_NAME);
  const repository = git === "none" ? words.noRepository : git && words.git(git.branch && name(git.branch), git.counts);
  const listing = listingOf(workspace, (path) => policy.hides(path, run.principal, run.forTools.context), name);
  return newsOf({ facts: repository ? [...facts, repository] : facts, listing }, run.conversation);
}

function listingOf(workspace: FileWorkspace, hides: (path: string) => boolean, name: (text: string) => string) {
  try {
    if (hides(".")) return undefined;
    const all = workspace.list(".").filter((entry) => entry !== ".git");
    // Dotfiles say least about a project, so they are the first to be left out.
    const ordered = [...all.filter((entry) => !entry.startsWith(".")), ...all.filter((entry) => entry.startsWith("."))];
    const shown: string[] = [];
    let seen = 0;
    for (const entry of ordered) {
      if (shown.join(" ").length >= LISTING_CHARS) break;
      seen++;
      if (!hides(entry)) shown.push(name(entry) + (workspace.stat(entry)?.kind === "folder" ? "/" : ""));
    }
    return words.files(shown, all.length - seen);
  } catch (error) {
    // The model hears of it when it lists the folder itself.
    if (error instanceof ToolError) return undefined;
    throw error;
  }
}

/** Any name but a plain one is a JSON string, in which it can neither end its line nor open a tag. */
function quoted(text: string, longest: number): string {
  const short = text.length > longest ? `${head(text, longest)}…` : text;
  if (/^[\p{L}\p{M}\p{N}_.@+/-]+$/u.test(short)) return short;
  return JSON.stringify(short).replace(/[<>\p{C}\p{Zl}\p{Zp}]/gu, (found) =>
    found.split("").map(unicodeEscape).join(""),
  );
}

function localDay(time: number): string {
  return new Date(time - new Date(time).getTimezoneOffset() * 60_000).toISOString().slice(0, 10);
}
