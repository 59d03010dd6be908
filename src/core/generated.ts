import type { SessionState } from "./journal/state.ts";
import { ancestorsOf, isGitRecord, lastNameOf } from "./paths.ts";
import { grouped, oneLine, plural } from "./text.ts";
import { type FileChange, isTouch } from "./workspace.ts";

const MOST_PLACES_NAMED = 4;

/** Those of these paths that git ignores and does not track. A folder's path ends in `/`. */
export type Ignored = (paths: string[]) => Set<string>;

export interface SummedUp {
  shown: FileChange[];
  /** One line for all the rest, if there is any. */
  generated?: string;
}

/**
 * Sets aside what a person does not read line by line: git's own records, and ignored paths such as build output. A
 * protected change is always shown, and so is each path in `always`.
 */
export function sumUp(all: FileChange[], always: ReadonlySet<string>, ignored?: Ignored): SummedUp {
  const changes = all.filter((change) => !isTouch(change));
  const candidates = changes.filter(({ path, protection }) => !protection && !always.has(path));
  const records = candidates.filter(({ path }) => isGitRecord(path));
  const others = candidates.filter(({ path }) => !isGitRecord(path));
  const places = ignored && others.length > 0 ? ignoredPlaces(others, ignored) : new Map<FileChange, string>();
  const aside = new Set([...records, ...places.keys()]);
  const parts = [
    places.size > 0 && `${plural(places.size, "path")} that git ignores (${largestOf([...places.values()])})`,
    records.length > 0 && `${plural(records.length, "path")} in git's own folder`,
  ].filter(Boolean);
  return {
    shown: changes.filter((change) => !aside.has(change)),
    ...(parts.length > 0 && { generated: `Summed up: ${parts.join(", and ")}.` }),
  };
}

/** The paths among these calls' changes that are never summed up: what the model chose to write, and what is protected. */
export function alwaysShown(calls: { tool: string; changes: FileChange[] }[]): Set<string> {
  return new Set(
    calls.flatMap(({ tool, changes }) =>
      changes.flatMap(({ path, protection }) => (tool !== "run_command" || protection ? path : [])),
    ),
  );
}

export function alwaysShownIn({ calls }: SessionState): Set<string> {
  return alwaysShown(
    [...calls.values()].map(({ tool, intent, settlement }) => ({
      tool: intent?.tool ?? tool,
      changes: intent?.plan?.changes ?? settlement?.changes ?? [],
    })),
  );
}

/** For each ignored change, the outermost ignored folder that holds it, or else its own name. */
function ignoredPlaces(changes: FileChange[], ignored: Ignored): Map<FileChange, string> {
  const routes = new Map(changes.map((change) => [change, routeTo(change)]));
  const found = ignored([...new Set([...routes.values()].flat())]);
  const places = new Map<FileChange, string>();
  for (const [change, route] of routes) {
    if (found.has(route.at(-1) ?? "")) places.set(change, route.find((path) => found.has(path)) ?? change.path);
  }
  return places;
}

function routeTo({ path, before, after }: FileChange): string[] {
  const above = ancestorsOf(path).flatMap((folder) => (lastNameOf(folder) === ".." ? [] : `${folder}/`));
  return [...above, (after ?? before)?.kind === "folder" ? `${path}/` : path];
}

function largestOf(places: string[]): string {
  const counts = new Map<string, number>();
  for (const place of places) counts.set(place, (counts.get(place) ?? 0) + 1);
  const names = [...counts].sort(([, a], [, b]) => b - a).map(([place]) => oneLine(place, 80));
  const more = names.splice(MOST_PLACES_NAMED).length;
  return names.join(", ") + (more > 0 ? ` and ${grouped(more)} more` : "");
}
