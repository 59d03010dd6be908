import type { ReviewOptions, ReviewResult } from "../../core/session/review.ts";
import { listOf } from "../../core/text.ts";
import { wireSessions } from "../../runtime/sessions.ts";
import { openWorkspace } from "../../workspace/index.ts";
import { confirmed } from "../confirm.ts";
import { type Host, screensOf } from "../host.ts";
import { localUser, type PlaceFlags, placeOf, withStore } from "../place.ts";

/** `legato accept` and `legato reject`, which is accepting nothing. */
export async function review(host: Host, session: string, flags: ReviewOptions & PlaceFlags & { preview?: string }) {
  const { accept, force, preview } = flags;
  const result = await withStore(host, flags, async (store) => {
    const { workspace = "." } = await placeOf(host, store, { ...flags, session });
    const sessions = wireSessions({ store, workspace: openWorkspace(workspace) });
    const options = { accept, previewId: preview, principal: localUser() };
    if (!force || preview !== undefined || !host.stdin.isTTY) return sessions.review(session, { ...options, force });
    const tried = await sessions.review(session, options);
    const question = `Overwrite ${listOf(tried.conflicts)}, changed since the dry run?`;
    if (tried.status === "done" || !(await confirmed(host, question))) return tried;
    return sessions.review(session, { ...options, force, previewId: tried.previewId });
  });
  if (flags.json) screensOf(host).out.json(result);
  return report(host, result, flags.json);
}

function report(host: Host, { status, accepted, rejected, conflicts, previewId }: ReviewResult, json = false): number {
  const { out, err } = screensOf(host);
  if (status === "conflict") {
    err.line(
      `legato: changed since the dry run: ${listOf(conflicts)}. Nothing was applied. Leave them out, or give --force --preview ${previewId}.`,
    );
    return 1;
  }
  if (!json && accepted.length > 0) out.line(`Applied: ${listOf(accepted)}.`);
  if (!json && rejected.length > 0) out.line(`Rejected: ${listOf(rejected)}. The model is told with its next request.`);
  return 0;
}
