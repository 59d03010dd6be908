import type { Answers } from "../../../src/client/index.ts";
import { Badge } from "../ui/states.tsx";

export type Tool = Answers["Catalogue"]["tools"][number];
export type Version = Tool["version"];

export const STATES = {
  pending: { text: "Awaits review", tone: "warn" },
  withdrawn: { text: "Withdrawn", tone: "bad" },
  approved: { text: "Approved", tone: "good" },
  unlisted: { text: "No longer listed", tone: "plain" },
} as const;

const KINDS = { pack: "Tool pack", mcp: "MCP server", registry: "Registry server", openapi: "API" };

export function StateBadge({ state }: { state: Tool["state"] }) {
  return <Badge tone={STATES[state].tone}>{STATES[state].text}</Badge>;
}

export function Source({ source: { kind, name, version } }: Pick<Version, "source">) {
  return (
    <>
      {KINDS[kind]} <bdi>{name}</bdi> <bdi>{version}</bdi>
    </>
  );
}

export const shortId = (id: string) => id.slice(0, 12);
