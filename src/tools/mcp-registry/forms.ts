import { printable } from "../mcp/printable.ts";
import { refusal } from "./download.ts";
import type { Listing, Package, Remote } from "./server-json.ts";

const isNpm = ({ registryType, transport }: Package) => registryType === "npm" && transport.type === "stdio";
const isStreamable = ({ type }: Remote) => type === "streamable-http";

export function isInstallable({ packages, remotes }: Listing): boolean {
  return packages.some(isNpm) || remotes.some(isStreamable);
}

/** The ways in which a server is published, for a person to read. */
export function formsOf({ packages, remotes }: Listing): string[] {
  const forms = [
    ...packages.map(({ registryType, transport }) =>
      transport.type === "stdio" ? registryType : `${registryType} over ${transport.type}`,
    ),
    ...remotes.map((remote) => (isStreamable(remote) ? "remote" : `remote over ${remote.type}`)),
  ];
  return [...new Set(forms.map((form) => printable(form, 30)))].slice(0, 6);
}

/** By default the package comes first, since its code can be pinned and confined. */
export function chooseForm(listing: Listing, wanted?: "npm" | "remote"): Package | Remote {
  const offered = { npm: listing.packages.find(isNpm), remote: listing.remotes.find(isStreamable) };
  const form = wanted ? offered[wanted] : (offered.npm ?? offered.remote);
  if (form) return form;
  const forms = formsOf(listing).join(", ");
  const published = `${listing.name} ${listing.version} is published ${forms ? `only as ${forms}` : "with no package or remote"}`;
  if (isInstallable(listing)) throw refusal(`${published}, not as ${wanted}. Add it afresh to use that form.`);
  throw refusal(
    `${published}. Legato installs npm packages over stdio, and Streamable HTTP remotes. Set this one up yourself in .mcp.json.`,
  );
}
