import { plural } from "../../core/text.ts";
import { loadSettings } from "../../settings/index.ts";
import { shellWord } from "../../system/shell-word.ts";
import { printable } from "../../tools/mcp/printable.ts";
import { RegistryClient } from "../../tools/mcp-registry/client.ts";
import { type SearchResult, searchRegistry } from "../../tools/mcp-registry/search.ts";
import { EXIT_CODES } from "../drive.ts";
import { type Host, interruptible, screensOf } from "../host.ts";

interface SearchFlags {
  dir?: string;
  registry?: string;
  json?: boolean;
}

export async function search(host: Host, words: string[], flags: SearchFlags): Promise<number> {
  const { out, err } = screensOf(host);
  const { defaults, warnings } = loadSettings({ env: host.env, workspace: flags.dir ?? host.cwd() });
  for (const warning of warnings) err.line(`legato: ${warning}`);
  const client = new RegistryClient({ env: host.env, url: flags.registry, setting: defaults.registry });
  const query = words.join(" ");
  const found = await interruptible(host, (signal) =>
    searchRegistry(client, query, signal).catch((error) => (signal.aborted ? undefined : Promise.reject(error))),
  );
  if (!found) return EXIT_CODES.cancelled;

  const { servers, hasMore, malformed } = found;
  if (malformed > 0) err.line(`legato: ${plural(malformed, "server")} with a server.json that is not valid left out.`);
  if (flags.json) {
    out.json({ registry: client.url, servers, hasMore });
    return 0;
  }
  for (const server of servers) {
    out.write(server.name, "bold");
    out.line(`  ${factsOf(server)}`, "dim");
    if (server.description) out.line(`  ${server.description}`);
  }
  if (servers.length === 0)
    out.line(`Nothing in ${client.url} matches ${printable(query, 200)}. One of the words must be in a server's name.`);
  if (hasMore) out.line("The registry has more than was read or shown. Search for a rarer word.");
  if (servers.some(({ installable }) => installable)) {
    const from = flags.registry ? ` --registry ${shellWord(client.url)}` : "";
    out.line(`\n\`legato tools add <name>${from}\` shows what a server can do, and asks before it is enabled.`);
  }
  return 0;
}

function factsOf({ version, forms, installable, deprecated }: SearchResult): string {
  const facts = [
    printable(version, 40),
    forms.join(", "),
    deprecated && "deprecated",
    !installable && "not installable",
  ];
  return facts.filter(Boolean).join(" · ");
}
