import { basename, isAbsolute } from "node:path";
import { digest } from "../../core/digest.ts";
import { canonicalJson } from "../../core/json.ts";
import type { Secrets } from "../../core/secrets.ts";
import type { AnyToolDefinition } from "../../tools/define-tool.ts";
import { printable } from "../../tools/mcp/printable.ts";
import { definitionOf, definitionText, withNothingUnseen } from "../../tools/packs/definition.ts";
import type { Provenance } from "../../tools/provenance.ts";
import type { FoundVersion, VersionSummary } from "../control/catalogue.ts";

const hashOf = (value: unknown) => digest(canonicalJson(value));

/** The same for every release of a source. */
export function sourceKeyOf({ kind, name }: Provenance): string {
  return hashOf([kind, name]);
}

/** Describes one source's versions. What they share is worked out once, since there may be thousands. */
export function versionsFrom(provenance: Provenance, secrets: Secrets) {
  const [key, release] = [sourceKeyOf(provenance), releaseOf(provenance)];
  const shown = (text: string) => printable(secrets.mask(text), 200);
  const source = summaryOf(provenance, shown);
  return {
    ofTool(tool: AnyToolDefinition): FoundVersion {
      const { name, outputSchema, targets, risk = "critical" } = tool;
      const definition = definitionOf(tool);
      // An MCP tool's own `version` is only a hash of its definition.
      const label = tool.source === "mcp" ? undefined : tool.version;
      const heading = { ...release, "tool version": label };
      const ending = { targets, "output schema": outputSchema };
      return {
        id: hashOf({ source: key, name, heading, definition, ending }),
        tool: name,
        published: hashOf([key, release, definition.description, definition.schema, outputSchema]),
        summary: { source, description: shown(definition.description), label, risk },
        text: () => secrets.mask(linesOf(heading) + definitionText(definition) + linesOf(ending)),
      };
    },
    /** A model reads a server's instructions as it reads a description, so they pass the same review. */
    ofInstructions(text: string): FoundVersion {
      const id = hashOf({ source: key, release, text });
      return {
        id,
        // No tool's name has a colon.
        tool: `${printable(provenance.name, 60)}:instructions`,
        published: id,
        summary: { source, description: shown(text) },
        text: () => secrets.mask(linesOf({ ...release, instructions: text })),
      };
    },
  };
}

/** What a lock says of a tool's code and rights. Nothing is known of them for other sources. */
function releaseOf(provenance: Provenance): Record<string, unknown> {
  if (!("integrity" in provenance)) return {};
  const { origin, version, integrity, grant, settings, pin } = provenance;
  const { read, write, hosts, secrets } = grant;
  // The pin says how the code is started, and where an API's requests go. It may list thousands of files.
  return { origin, release: version, integrity, pin: hashOf(pin ?? null), read, write, hosts, secrets, settings };
}

function summaryOf(provenance: Provenance, shown: (text: string) => string): VersionSummary["source"] {
  const { kind, name } = provenance;
  // A tenant is not told the server's paths.
  const named = { kind, name: shown(isAbsolute(name) ? basename(name) : name) };
  if (!("integrity" in provenance)) return named;
  const { origin, version, integrity } = provenance;
  return { ...named, origin: shown(origin), version: shown(version), integrity: shown(integrity) };
}

/** Later lines of a value are indented, so that a publisher's text cannot pass for another field. */
function linesOf(fields: Record<string, unknown>): string {
  const textOf = (value: unknown) =>
    typeof value === "string"
      ? value.replaceAll("\n", "\n  ")
      : JSON.stringify(JSON.parse(canonicalJson(value)), null, 2);
  const lines = Object.entries(fields).map(([name, value]) =>
    value === undefined ? "" : `${name}: ${textOf(value)}\n`,
  );
  return withNothingUnseen(lines.join(""));
}
