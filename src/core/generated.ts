import type { Clock } from "./clock.ts";
import { inTurns } from "./pacing.ts";
import { ancestorsOf, isGitRecord, lastNameOf, parentOf } from "./paths.ts";
import { grouped, oneLine, plural } from "./text.ts";
import { type FileChange, isFolderChange, isTouch } from "./workspace.ts";

const MOST_PLACES_NAMED = 4;

/** Those of these paths that git ignores and does not track. A folder's path ends in `/`. */
export type Ignored = (paths: string[]) => Promise<Set<string>>;

export interface SummedUp {
  shown: FileChange[];
  /** One line for all the rest, if there is any. */
  generated?: string;
}

/**
 * Sets aside what a person does not read line by line: git's own records, and ignored paths such as build output. A
 * protected change is always shown, and so is each path in `always`.
 */
export async function sumUp(
  clock: Clock,
  all: FileChange[],
  always: ReadonlySet<string>,
  ignored?: Ignored,
): Promise<SummedUp> {
  const records = new Set<FileChange>();
  const others: FileChange[] = [];
  await inTurns(clock, all, (change) => {
    if (isTouch(change) || change.protection || always.has(change.path)) return;
    if (isGitRecord(change.path)) records.add(change);
    else others.push(change);
  });
  const places = ignored && others.length > 0 ? await ignoredPlaces(clock, others, ignored) : undefined;
  const parts = [
    places?.size && `${plural(places.size, "path")} that git ignores (${largestOf([...places.values()])})`,
    records.size > 0 && `${plural(records.size, "path")} in git's own folder`,
  ].filter(Boolean);
  return {
    shown: all.filter((change) => !isTouch(change) && !records.has(change) && !places?.has(change)),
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

/** For each ignored change, the outermost ignored folder that holds it, or else its own name. */
async function ignoredPlaces(clock: Clock, changes: FileChange[], ignored: Ignored): Promise<Map<FileChange, string>> {
  const above = new Map<string, string[]>();
  const asked = new Set<string>();
  await inTurns(clock, changes, (change) => {
    asked.add(nameOf(change));
    if (above.has(parentOf(change.path))) return;
    const folders = ancestorsOf(change.path).flatMap((folder) => (lastNameOf(folder) === ".." ? [] : `${folder}/`));
    above.set(parentOf(change.path), folders);
    for (const folder of folders) asked.add(folder);
  });
  const found = await ignored([...asked]);
  const places = new Map<FileChange, string>();
  await inTurns(clock, changes, (change) => {
    if (!found.has(nameOf(change))) return;
    places.set(change, above.get(parentOf(change.path))?.find((folder) => found.has(folder)) ?? nameOf(change));
  });
  return places;
}

function nameOf(change: FileChange): string {
  return isFolderChange(change) ? `${change.path}/` : change.path;
}

function largestOf(places: string[]): string {
  const counts = new Map<string, number>();
  for (const place of places) counts.set(place, (counts.get(place) ?? 0) + 1);
  const names = [...counts].sort(([, a], [, b]) => b - a).map(([place]) => oneLine(place, 80));
  const more = names.splice(MOST_PLACES_NAMED).length;
  return names.join(", ") + (more > 0 ? ` and ${grouped(more)} more` : "");
}
