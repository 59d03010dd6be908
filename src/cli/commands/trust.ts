import { LegatoError } from "../../core/errors.ts";
import { loadSettings } from "../../settings/index.ts";
import { previewIdOf, readProject, setTrust } from "../../settings/trust.ts";
import { shellWord } from "../../system/shell-word.ts";
import { digestOf } from "../../tools/lock/entry.ts";
import { installerOf } from "../../tools/lock/installers.ts";
import { type Installed, ProjectLock } from "../../tools/lock/project.ts";
import { checkPreview } from "../confirm.ts";
import { type Host, screensOf } from "../host.ts";
import { serversToTrust } from "../mcp-servers.ts";
import { describeEntry, reviewOf, showRights, showTools } from "../tools/review.ts";

interface TrustFlags {
  dir?: string;
  revoke?: boolean;
  dryRun?: boolean;
  preview?: string;
  json?: boolean;
}

export async function trust(host: Host, flags: TrustFlags): Promise<number> {
  const { env } = host;
  const { out } = screensOf(host);
  const workspace = flags.dir ?? host.cwd();
  if (flags.revoke) {
    // Trust can be taken back even while the settings do not load.
    const project = readProject(workspace, env);
    setTrust(project, env, false);
    const wasTrusted = new ProjectLock(project.root, env).acceptances.revoke() || project.trust !== "untrusted";
    if (flags.json) out.json({ project: project.root, trusted: false, enables: [] });
    else out.line(`${project.root} ${wasTrusted ? "is no longer" : "was not"} trusted.`);
    return 0;
  }

  const { project } = loadSettings({ env, workspace });
  const lock = project && new ProjectLock(project.root, env);
  const entries = lock?.shared() ?? [];
  if (!lock || !(project.settings || project.mcp || entries.length > 0)) {
    const files = "legato.yaml, .mcp.json or legato.lock";
    throw new LegatoError("usage", `${workspace} has no ${files} to trust. Name the project with -C.`);
  }
  const servers = project.mcp ? serversToTrust(host, project.root, project.mcp) : [];
  const enables = [...project.privileges, ...servers];
  const previewId = previewIdOf(
    project,
    entries.map(({ entry }) => digestOf(entry)),
  );
  checkPreview(
    flags.preview,
    previewId,
    "The project's settings have changed since that preview. Nothing was trusted.",
  );
  const reviews = await Promise.all(entries.map((installed) => reviewFor(host, lock, installed)));
  const news = reviews.filter(({ isAccepted }) => !isAccepted);
  if (!flags.dryRun) {
    setTrust(project, env, true);
    for (const { entry, before } of news) lock.accept({ entry, previous: before });
  }
  if (flags.json) {
    const trusted =
      !flags.dryRun || (news.length === 0 && (project.trust === "trusted" || !(project.settings || project.mcp)));
    const locked = reviews.map(({ entry, before, description }) => reviewOf(entry, before, description));
    out.json({ project: project.root, trusted, enables, lock: locked, previewId });
    return 0;
  }
  out.line(`${flags.dryRun ? "Would trust" : "Trusted"} ${project.root}, until its legato.yaml or .mcp.json changes.`);
  if (enables.length > 0) out.table([["Enables", ""], ...enables.map(({ key, detail }) => [key, detail])]);
  else if (project.settings || project.mcp) out.line("Its settings only tighten policy, so they hold either way.");
  for (const { entry, before, description, isAccepted } of reviews) {
    out.line();
    showRights(out, entry, { before, description });
    if (isAccepted) out.line("You have accepted it already.");
    else showTools(out, entry, before);
  }
  if (entries.length > 0) out.line("\nAn entry of legato.lock that changes is held until you trust it again.");
  if (flags.dryRun) out.line(`To trust this and no later version, run \`legato trust --preview ${previewId}\`.`);
  return 0;
}

/** Reads only the entry: nothing is downloaded or started. */
async function reviewFor({ env }: Host, lock: ProjectLock, { entry, acceptance, isAccepted }: Installed) {
  const installer = await installerOf(entry.kind, { root: lock.root, env });
  const given = lock.secrets.read(entry);
  const lacking = entry.grant.secrets.filter((name) => !Object.hasOwn(given, name));
  const before = isAccepted || acceptance?.entry.kind !== entry.kind ? undefined : acceptance.entry;
  const needs = `It needs ${lacking.join(", ")}, which \`legato tools add ${shellWord(entry.name)}\` asks for.`;
  const description = describeEntry(installer, entry, before, lacking.length > 0 ? [needs] : []);
  return { entry, before, description, isAccepted };
}
