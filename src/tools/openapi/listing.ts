import type { Json, JsonObject } from "../../core/json.ts";
import { suggestion } from "../../core/suggestion.ts";
import { escapeRegExp, grouped, listOf } from "../../core/text.ts";
import { type ApiDocument, itemsOf, objectOf, refusal, textOf, Unusable } from "./document.ts";
import { OPENAPI_LIMITS } from "./limits.ts";
import { prefixOf, toolNames } from "./names.ts";

const METHODS = ["get", "head", "options", "post", "put", "patch", "delete", "trace"];

/** An operation as the document has it. */
export interface Listed {
  /** Of its tool. */
  name: string;
  method: string;
  path: string;
  operation: JsonObject;
  /** The path item, whose parameters and servers it inherits. */
  shared: JsonObject;
}

export interface LeftOut {
  what: string;
  why: string;
}

/** With neither, every operation is chosen. With both, those that either names. */
export interface Choice {
  tags?: string[];
  operations?: string[];
}

/** Every operation, named before any is chosen so that a choice renames none. */
export function listOperations(document: ApiDocument, api: string): { listed: Listed[]; leftOut: LeftOut[] } {
  const leftOut: LeftOut[] = [];
  const operationsAt = ([path, item]: [string, Json]) => {
    try {
      const shared = document.resolve(item);
      const methods = METHODS.filter((method) => shared[method]);
      return methods.map((method) => ({
        method: method.toUpperCase(),
        path,
        operation: document.resolve(shared[method]),
        shared,
      }));
    } catch (error) {
      if (!(error instanceof Unusable)) throw error;
      leftOut.push({ what: path, why: error.message });
      return [];
    }
  };
  const found = Object.entries(objectOf(document.root.paths))
    .filter(([path]) => !path.startsWith("x-"))
    .flatMap(operationsAt);
  const names = toolNames(
    api,
    found.map(({ method, path, operation }) => ({
      wanted: textOf(operation.operationId) || `${method.toLowerCase()} ${path}`,
      key: `${method} ${path}`,
    })),
  );
  return { listed: found.map((each, index) => ({ ...each, name: names[index] ?? "" })), leftOut };
}

export function tagsOf({ operation }: Listed): string[] {
  return itemsOf(operation.tags).map(textOf);
}

/** A tag or a name that matches nothing is refused, since it is most likely misspelt. */
export function choose(all: Listed[], { tags = [], operations = [] }: Choice, api: string, label: string): Listed[] {
  const prefix = prefixOf(api);
  const shortName = ({ name }: Listed) => name.slice(prefix.length);
  const matching = (what: string, wanted: string, namesOf: (listed: Listed) => string[]) => {
    const pattern = new RegExp(`^${wanted.split("*").map(escapeRegExp).join(".*")}$`, "i");
    const found = all.filter((listed) => namesOf(listed).some((name) => pattern.test(name)));
    if (found.length > 0) return found;
    const known = [...new Set(what === "tag" ? all.flatMap(tagsOf) : all.map(shortName))];
    const hint = suggestion(wanted, known);
    const remedy = hint.startsWith("Did") ? hint : `It has: ${listOf(known) || "none"}.`;
    throw refusal(label, `has no ${what} ${wanted}. ${remedy}`);
  };
  const named = new Set([
    ...tags.flatMap((tag) => matching("tag", tag, tagsOf)),
    ...operations.flatMap((name) =>
      matching("operation", name, (listed) => [textOf(listed.operation.operationId), shortName(listed), listed.name]),
    ),
  ]);
  const chosen = named.size > 0 ? all.filter((listed) => named.has(listed)) : all;
  if (chosen.length <= OPENAPI_LIMITS.operations) return chosen;
  const [count, most] = [grouped(chosen.length), grouped(OPENAPI_LIMITS.operations)];
  throw refusal(label, `gives ${count} operations, and the limit is ${most}. Choose some with tags or operations.`);
}
