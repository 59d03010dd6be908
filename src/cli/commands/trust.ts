import { LegatoError } from "../../core/errors.ts";
import { loadSettings } from "../../settings/index.ts";
import { previewIdOf, readProject, setTrust } from "../../settings/trust.ts";
import { checkPreview } from "../confirm.ts";
import { type Host, screensOf } from "../host.ts";
import { serversToTrust } from "../mcp-servers.ts";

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
    if (flags.json) out.json({ project: project.root, trusted: false, enables: [] });
    else out.line(`${project.root} ${project.trust === "untrusted" ? "was not" : "is no longer"} trusted.`);
    return 0;
  }

  const { project } = loadSettings({ env, workspace });
  if (!project?.settings && !project?.mcp) {
    throw new LegatoError("usage", `${workspace} has no legato.yaml or .mcp.json to trust. Name the project with -C.`);
  }
  const servers = project.mcp ? serversToTrust(host, project.root, project.mcp) : [];
  const enables = [...project.privileges, ...servers];
  const previewId = previewIdOf(project);
  checkPreview(
    flags.preview,
    previewId,
    "The project's settings have changed since that preview. Nothing was trusted.",
  );
  if (!flags.dryRun) setTrust(project, env, true);
  if (flags.json) {
    out.json({ project: project.root, trusted: !flags.dryRun || project.trust === "trusted", enables, previewId });
    return 0;
  }
  out.line(`${flags.dryRun ? "Would trust" : "Trusted"} ${project.root}, until its legato.yaml or .mcp.json changes.`);
  if (enables.length === 0) out.line("Its settings only tighten policy, so they hold either way.");
  else out.table([["Enables", ""], ...enables.map(({ key, detail }) => [key, detail])]);
  if (flags.dryRun) out.line(`To trust this and no later version, run \`legato trust --preview ${previewId}\`.`);
  return 0;
}
