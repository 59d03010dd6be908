import { Readable } from "node:stream";
import * as v from "valibot";
import { exportAudit } from "../../audit/export.ts";
import { EXPORT_FORMATS, renderExport } from "../../audit/formats.ts";
import { readHeads } from "../../audit/heads.ts";
import { verifyStore } from "../../audit/verify.ts";
import { ADMIN_LOG } from "../../core/admin-log.ts";
import { periodIn } from "../../usage/periods.ts";
import { type Call, route, sessionOf } from "../http/route.ts";
import { described, PERIOD, text } from "./fields.ts";

const MEDIA_TYPES = { jsonl: "application/x-ndjson", csv: "text/csv; charset=utf-8" };

export const auditRoutes = [
  route({
    name: "verifyAudit",
    method: "POST",
    path: "/audit/verify",
    summary: "Check the hash chains and what hangs from them",
    roles: ["auditor"],
    body: v.strictObject({
      session: v.optional(text(200)),
      against: described(v.string(), "Heads that were kept elsewhere: any text of an export that holds them."),
    }),
    returns: "Verification",
    isReport: true,
    async handle(call) {
      const { session, against } = call.body;
      // Against a kept head, a session that is gone is a finding.
      if (against === undefined) await checkChain(call, session);
      const heads = against === undefined ? undefined : await readHeads(against.split("\n"), "against");
      return verifyStore(call.store, call.tenant.name, { session, against: heads });
    },
  }),
  route({
    name: "exportAudit",
    method: "GET",
    path: "/audit/export",
    summary: "The audit trail as JSON Lines or CSV, with each chain's head",
    roles: ["auditor"],
    query: v.strictObject({
      format: v.optional(v.picklist(EXPORT_FORMATS)),
      heads: described(v.picklist(["true", "false"]), "Only the heads."),
      session: v.optional(text(200)),
      user: v.optional(text(128)),
      ...PERIOD,
    }),
    returns: "application/x-ndjson",
    isReport: true,
    async handle(call) {
      const { format = "jsonl", heads, session, user } = call.query;
      await checkChain(call, session);
      const lines = exportAudit(call.store, call.tenant.name, { session, user, ...periodIn(call.query, "") });
      const pieces = Readable.from(renderExport(lines, { format, headsOnly: heads === "true" }), { objectMode: false });
      const headers = {
        "content-type": MEDIA_TYPES[format],
        "content-disposition": `attachment; filename="legato-audit.${format}"`,
        "cache-control": "no-store",
      };
      return new Response(Readable.toWeb(pieces) as ReadableStream, { headers });
    },
  }),
];

/** The admin log is no session, so only these routes reach it. */
async function checkChain(call: Call<unknown, unknown>, session: string | undefined): Promise<void> {
  if (session !== undefined && session !== ADMIN_LOG) await sessionOf(call, session);
}
