import type { Json, JsonObject } from "../../core/json.ts";
import { stringOf } from "../fields.ts";
import { StreamFault } from "../format.ts";

const STEP = /\.([^.[]+)|\[(\d+)\]|\['([^']*)'\]|\["([^"]*)"\]/gy;

type Holder = Record<string | number, Json | undefined>;

/** Vertex can stream a call's arguments as values at JSON paths. A string may come in several pieces. */
export function addPartialArgument(root: JsonObject, piece: JsonObject): void {
  const steps = stepsOf(stringOf(piece.jsonPath));
  let holder: Holder = root;
  for (const [position, step] of steps.entries()) {
    if (Array.isArray(holder) && !(typeof step === "number" && step <= holder.length)) throw misplaced();
    const present = Object.hasOwn(holder, step) ? holder[step] : undefined;
    const next = steps[position + 1];
    const value = next === undefined ? leafOf(piece, present) : (present ?? (typeof next === "number" ? [] : {}));
    // Defined and not assigned, so that `__proto__` is a key like any other.
    Object.defineProperty(holder, step, { value, enumerable: true, writable: true, configurable: true });
    if (next === undefined) return;
    if (typeof value !== "object") throw misplaced();
    holder = value as Holder;
  }
}

function stepsOf(path: string): (string | number)[] {
  const matches = [...path.slice(1).matchAll(STEP)];
  if (matches.length === 0 || `$${matches.map(([text]) => text).join("")}` !== path) throw misplaced();
  return matches.map(([, name, index, single, double]) => (index ? Number(index) : (name ?? single ?? double ?? "")));
}

function leafOf(piece: JsonObject, present: Json | undefined): Json {
  if (typeof piece.stringValue === "string") return stringOf(present) + piece.stringValue;
  return piece.numberValue ?? piece.boolValue ?? ("nullValue" in piece ? null : (present ?? null));
}

const misplaced = () => new StreamFault("it sent part of a call's arguments at a path that does not fit");
