import * as v from "valibot";
import { approve, MOST_VERSIONS_AT_ONCE, VERSION_ID, VERSION_ID_RULE, withdraw } from "../catalogue/decisions.ts";
import { cataloguePage, TOOL_STATES, toolHistory } from "../catalogue/reports.ts";
import { route } from "../http/route.ts";
import { authorOf } from "../identity/caller.ts";
import { described, digits, text } from "./fields.ts";

const PAGE_TOOLS = 100;

const versionId = v.pipe(v.string(), v.regex(VERSION_ID, `It must be ${VERSION_ID_RULE}`));
const toolName = v.pipe(text(100), v.regex(/^[^\0]+$/, "It must be a tool's name"));

export const catalogueRoutes = [
  route({
    name: "listCatalogue",
    method: "GET",
    path: "/catalogue",
    summary: "List the tenant's tools with their sources and versions, those that await review first",
    roles: ["auditor"],
    query: v.strictObject({
      text: described(text(200), "Words that must all be in its name, its source's name or its description's start."),
      state: v.optional(v.picklist(TOOL_STATES)),
      limit: described(v.pipe(digits, v.maxValue(MOST_VERSIONS_AT_ONCE)), `Default ${PAGE_TOOLS}.`),
      offset: v.optional(v.pipe(v.string(), v.regex(/^\d{1,9}$/, "It must be a whole number"), v.transform(Number))),
    }),
    returns: "Catalogue",
    async handle({ control, tenant, query }) {
      const { problems } = await tenant.tools.list();
      const page = await cataloguePage(control.catalogue, tenant.name, { ...query, limit: query.limit ?? PAGE_TOOLS });
      return { ...page, problems };
    },
  }),
  route({
    name: "getCatalogueTool",
    method: "GET",
    path: "/catalogue/tool",
    summary: "One tool's versions in full, each with its difference from the one approved before it",
    roles: ["auditor"],
    query: v.strictObject({ name: toolName }),
    returns: "ToolHistory",
    async handle({ control, tenant, query }) {
      await tenant.tools.list();
      return toolHistory(control.catalogue, tenant.name, query.name);
    },
  }),
  route({
    name: "approveTools",
    method: "POST",
    path: "/catalogue/approve",
    summary: "Approve exact versions of tools, all or none",
    roles: [],
    body: v.strictObject({
      versions: v.pipe(
        v.array(versionId),
        v.minLength(1, "Give at least one version"),
        v.maxLength(MOST_VERSIONS_AT_ONCE),
      ),
      reinstate: described(v.boolean(), "Lets versions that were withdrawn be approved again."),
    }),
    returns: "ToolsDecided",
    isUrgent: true,
    async handle({ control, tenant, caller, body, log }) {
      await tenant.tools.list();
      const decided = await approve(control.catalogue, tenant.name, body, authorOf(caller));
      log("info", "Tools were approved.", { tenant: tenant.name, by: caller.user, versions: decided.changed.length });
      return decided;
    },
  }),
  route({
    name: "withdrawTool",
    method: "POST",
    path: "/catalogue/withdraw",
    summary: "Withdraw a tool, or one version of it. Its next call is denied",
    roles: [],
    body: v.strictObject({ tool: toolName, version: described(versionId, "By default, all that the tool has.") }),
    returns: "ToolsDecided",
    isUrgent: true,
    async handle({ control, tenant, caller, body, log }) {
      // A tool that the catalogue knows is withdrawn without waiting for its source, which may hang.
      if ((await control.catalogue.versions(tenant.name, { tool: body.tool })).length === 0) await tenant.tools.list();
      const decided = await withdraw(control.catalogue, tenant.name, body, authorOf(caller));
      log("warn", "A tool was withdrawn.", { tenant: tenant.name, by: caller.user, ...body });
      return decided;
    },
  }),
];
