import { existsSync, realpathSync } from "node:fs";
import { dirname, relative, resolve, sep } from "node:path";
import { type BlameQuestion, blameOf } from "../../blame/index.ts";
import { LegatoError, ToolError } from "../../core/errors.ts";
import type { Store } from "../../core/store.ts";
import type { Blobs } from "../../core/workspace.ts";
import { causesOutside } from "../../trace/cause.ts";
import { callNamed } from "../../trace/index.ts";
import { type FileWorkspace, openWorkspace } from "../../workspace/index.ts";
import { type Host, screensOf } from "../host.ts";
import { type PlaceFlags, tenantOf, withStore } from "../place.ts";
import { printBlame, printCauses, printOrigins } from "../trace/blame.ts";
import { chosenTrace, reportDamage } from "../trace/chosen-trace.ts";
import { maskingFor } from "../trace/masking.ts";
import { ReportWriter } from "../trace/report-writer.ts";

export async function blame(
  host: Host,
  target: string | undefined,
  flags: PlaceFlags & { call?: string },
): Promise<number> {
  const { call: id } = flags;
  if ((target === undefined) === ((flags.session ?? id) === undefined) || target === "")
    throw new LegatoError(
      "usage",
      "Give either a path, as in `legato blame notes.md:12`, or --session <id> or --call <call>.",
    );
  const { out } = screensOf(host);
  return withStore(host, flags, async (store) => {
    if (id !== undefined) {
      const { trace } = await chosenTrace(host, store, flags, () => [id]);
      const { call } = callNamed(trace, id);
      const { tool, origins = {}, targets = [] } = call;
      if (flags.json) out.json({ session: trace.session, call: id, tool, origins, targets });
      else printOrigins(new ReportWriter(out), trace.session, call);
      return reportDamage(host, trace);
    }
    if (target === undefined) {
      const { trace } = await chosenTrace(host, store, flags);
      const runs = trace.runs.map(({ run, status, cause = null }) => ({ run, status, cause }));
      const outside = causesOutside(trace.outside);
      if (flags.json) out.json({ session: trace.session, runs, outside });
      else printCauses(new ReportWriter(out), trace.runs, outside);
      return reportDamage(host, trace);
    }
    const { file, line } = located(resolve(host.cwd(), flags.dir ?? "", target));
    const workspace =
      flags.dir === undefined ? await workspaceAround(store, tenantOf(flags), file) : openWorkspace(flags.dir);
    const place = { tenant: tenantOf(flags), workspace: workspace.id };
    const [latest] = await store.listSessions({ ...place, children: false, limit: 1 });
    const masking = await maskingFor(host, store, workspace.root, latest);
    const found = await blameOf(store, { ...place, ...masking, ...currentVersion(workspace, file), line });
    if (flags.json) out.json(found);
    else printBlame(new ReportWriter(out), found);
    return 0;
  });
}

/** A file may itself be named like a line. */
function located(target: string): { file: string; line?: number } {
  const [, file, digits] = /^(.+):(\d+)$/s.exec(target) ?? [];
  if (file === undefined || existsSync(target)) return { file: target };
  if (Number(digits) < 1) throw new LegatoError("usage", "Lines are counted from 1.");
  return { file, line: Number(digits) };
}

/** The nearest folder, from a path upwards, in which a session has run. */
async function workspaceAround(store: Store, tenant: string, file: string): Promise<FileWorkspace> {
  for (let [folder, below] = [file, ""]; folder !== below; [folder, below] = [dirname(folder), folder]) {
    const workspace = existsSync(`${folder}${sep}`) ? openWorkspace(folder) : undefined;
    const found = workspace && (await store.listSessions({ tenant, workspace: workspace.id, limit: 1 }));
    if (workspace && found?.length) return workspace;
  }
  throw new LegatoError("usage", `No session has run in a folder that holds ${file}. \`legato sessions\` lists them.`);
}

function currentVersion(workspace: FileWorkspace, file: string): Pick<BlameQuestion, "path" | "current"> {
  try {
    const path = workspace.resolve(relative(workspace.root, withRealFolders(file)) || ".", "read");
    const blobs: Blobs = new Map();
    const entry = workspace.entry(path, blobs);
    return { path, current: { entry, bytes: entry?.kind === "file" ? blobs.get(entry.hash) : undefined } };
  } catch (error) {
    throw error instanceof ToolError ? new LegatoError("usage", error.message) : error;
  }
}

/** The workspace's root is a real path, while the user may have come through a link to it. */
function withRealFolders(file: string): string {
  let folder = dirname(file);
  while (!existsSync(folder) && folder !== dirname(folder)) folder = dirname(folder);
  return resolve(realpathSync(folder), relative(folder, file));
}
