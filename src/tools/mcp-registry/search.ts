import { printable } from "../mcp/printable.ts";
import type { RegistryClient } from "./client.ts";
import { refusal } from "./download.ts";
import { formsOf, isInstallable } from "./forms.ts";
import type { Listing } from "./server-json.ts";

const MOST_WORDS = 6;
const SHORTEST_WORD = 3;
const LONGEST_WORD = 200;
const MOST_RESULTS = 50;

export interface SearchResult {
  name: string;
  version: string;
  description: string;
  /** How it is published, such as `npm`, `pypi` or `remote`. */
  forms: string[];
  installable: boolean;
  deprecated: boolean;
}

/** The servers that have one of the words in their name, and all of them in their name, title or description. */
export async function searchRegistry(client: RegistryClient, query: string, signal: AbortSignal) {
  const words = [...new Set(query.toLowerCase().split(/\s+/).filter(Boolean))];
  if (words.length === 0 || words.length > MOST_WORDS || words.some((word) => word.length > LONGEST_WORD))
    throw refusal(`Search for 1 to ${MOST_WORDS} words, each of up to ${LONGEST_WORD} characters.`);
  // The official registry refuses a shorter word, which then only narrows what the others find.
  const long = words.filter((word) => word.length >= SHORTEST_WORD);
  const answers = await Promise.all((long.length > 0 ? long : words).map((word) => client.named(word, signal)));
  const listings = answers.flatMap((answer) => answer.listings).filter(({ isLatest }) => isLatest !== false);
  const matches = [...new Map(listings.map((listing) => [listing.name, listing])).values()].filter((listing) => {
    const text = `${listing.name} ${listing.title ?? ""} ${listing.description}`.toLowerCase();
    return listing.status !== "deleted" && words.every((word) => text.includes(word));
  });
  // Most namespaces start with io.github, so a word counts for more in the server's own name.
  const rank = ({ name, status }: Listing) =>
    status === "deprecated" ? -1 : words.filter((word) => name.toLowerCase().split("/")[1]?.includes(word)).length;
  matches.sort((a, b) => rank(b) - rank(a) || (a.name < b.name ? -1 : 1));
  return {
    servers: matches.slice(0, MOST_RESULTS).map(resultOf),
    hasMore: matches.length > MOST_RESULTS || answers.some(({ isComplete }) => !isComplete),
    malformed: Math.max(...answers.map(({ malformed }) => malformed)),
  };
}

function resultOf(listing: Listing): SearchResult {
  return {
    name: listing.name,
    version: listing.version,
    description: printable(listing.description, 300),
    forms: formsOf(listing),
    installable: isInstallable(listing),
    deprecated: listing.status === "deprecated",
  };
}
