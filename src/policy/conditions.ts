import { createRequire } from "node:module";
import type { CelInput, parse } from "@bufbuild/cel";
import { messageOf } from "../core/errors.ts";

const LONGEST_CHARS = 2000;
const DEEPEST_BRACKETS = 12;
/** Each loop inside another multiplies the work, and an untrusted project may write conditions. */
const DEEPEST_LOOPS = 2;
const DEEPEST_VALUE = 32;
const TYPE_NAMES = ["bool", "bytes", "double", "int", "list", "map", "null_type", "string", "type", "uint"];

export const VARIABLES = [
  ...(["args", "principal", "context", "tool", "risk", "paths", "hosts", "totals", "undo"] as const),
  ...(["origins", "targets"] as const),
];
export type Bindings = Record<(typeof VARIABLES)[number], unknown>;

/** A compiled CEL expression. */
export interface Condition {
  text: string;
  /** The free names in it, and the names that it reads from `totals`, for the loader to check. */
  variables: string[];
  totals: string[];
  /** The arguments that it reads by name. It may also read `args` as a whole, as `"cc" in args` does. */
  argumentNames: string[];
  /** Those of them that it asks `has()` about. */
  testedArguments: string[];
  readsAllArguments: boolean;
  /** Throws if it cannot be evaluated. */
  evaluate(bindings: Bindings): unknown;
}

type Expression = ReturnType<typeof parse>["expr"];

/** Throws an Error that says what is wrong with the text. */
export function compileCondition(text: string): Condition {
  if (text.length > LONGEST_CHARS) throw new Error(`it is over the limit of ${LONGEST_CHARS} characters`);
  if (bracketDepth(text) > DEEPEST_BRACKETS) throw new Error(`it nests brackets more than ${DEEPEST_BRACKETS} deep`);
  const cel = createRequire(import.meta.url)("@bufbuild/cel") as typeof import("@bufbuild/cel");
  const { strings } = createRequire(import.meta.url)("@bufbuild/cel/ext") as typeof import("@bufbuild/cel/ext");
  const environment = cel.celEnv({ funcs: strings });

  let parsed: ReturnType<typeof parse>;
  try {
    parsed = cel.parse(text);
  } catch (error) {
    throw new Error(messageOf(error).replace(/^<input>:\d+:(\d+): /, "at column $1, "));
  }
  const { functions, ...names } = namesIn(parsed.expr);
  const unknown = functions.find((name) => !environment.funcs.find(name));
  if (unknown) throw new Error(`there is no function ${unknown}()`);
  const run = cel.plan(environment, parsed);

  const evaluate = (bindings: Bindings) => {
    const used = VARIABLES.filter((name) => names.variables.includes(name));
    const result = run(Object.fromEntries(used.map((name) => [name, celValue(bindings[name] ?? {}, new Map(), 0)])));
    if (cel.isCelError(result)) throw new Error(result.message);
    return result;
  };
  return { text, ...names, evaluate };
}

export function holds(condition: Condition, bindings: Bindings): boolean {
  const result = condition.evaluate(bindings);
  if (typeof result !== "boolean") throw new Error("it gives neither true nor false");
  return result;
}

function bracketDepth(text: string): number {
  let [depth, deepest] = [0, 0];
  for (const char of text) {
    if ("([{".includes(char)) deepest = Math.max(deepest, ++depth);
    else if (")]}".includes(char)) depth = Math.max(0, depth - 1);
  }
  return deepest;
}

function namesIn(root: Expression) {
  const [variables, totals, functions] = [new Set<string>(), new Set<string>(), new Set<string>()];
  const [argumentNames, testedArguments] = [new Set<string>(), new Set<string>()];
  let readsAllArguments = false;
  const nameOf = (node?: Expression) => (node?.exprKind.case === "identExpr" ? node.exprKind.value.name : undefined);

  const visit = (node: Expression | undefined, bound: string[], loops: number): void => {
    const each = (...nodes: (Expression | undefined)[]) => {
      for (const inner of nodes) visit(inner, bound, loops);
    };
    const kind = node?.exprKind;
    const member = memberOf(node);
    if (nameOf(member?.of) === "args" && member && !bound.includes("args")) {
      variables.add("args");
      argumentNames.add(member.name);
      if (kind?.case === "selectExpr" && kind.value.testOnly) testedArguments.add(member.name);
      return;
    }
    switch (kind?.case) {
      case "identExpr":
        if (![...bound, ...TYPE_NAMES].includes(kind.value.name)) variables.add(kind.value.name);
        readsAllArguments ||= kind.value.name === "args" && !bound.includes("args");
        break;
      case "selectExpr":
        if (nameOf(kind.value.operand) === "totals") totals.add(kind.value.field);
        each(kind.value.operand);
        break;
      case "callExpr": {
        const { function: name, target, args } = kind.value;
        // Operators have names such as `_+_`, and some functions a namespace, as in `strings.quote`.
        const isNamespaced = nameOf(target) === "strings";
        if (/^[a-z]\w*$/i.test(name)) functions.add(isNamespaced ? `strings.${name}` : name);
        each(isNamespaced ? undefined : target, ...args);
        break;
      }
      case "listExpr":
        each(...kind.value.elements);
        break;
      case "structExpr":
        for (const { keyKind, value } of kind.value.entries)
          each(keyKind.case === "mapKey" ? keyKind.value : undefined, value);
        break;
      case "comprehensionExpr": {
        if (loops === DEEPEST_LOOPS) throw new Error(`it nests loops more than ${DEEPEST_LOOPS} deep`);
        const { iterRange, iterVar, accuVar, loopStep } = kind.value;
        each(iterRange);
        visit(loopStep, [...bound, iterVar, accuVar], loops + 1);
      }
    }
  };
  visit(root, [], 0);
  return {
    variables: [...variables],
    totals: [...totals],
    functions: [...functions],
    argumentNames: [...argumentNames],
    testedArguments: [...testedArguments],
    readsAllArguments,
  };
}

/** The two sides of `of.name` or `of["name"]`. */
function memberOf(node: Expression | undefined): { of?: Expression; name: string } | undefined {
  const kind = node?.exprKind;
  if (kind?.case === "selectExpr") return { of: kind.value.operand, name: kind.value.field };
  if (kind?.case !== "callExpr" || kind.value.function !== "_[_]") return undefined;
  const [of, index] = kind.value.args;
  const key = index?.exprKind.case === "constExpr" ? index.exprKind.value.constantKind : undefined;
  return key?.case === "stringValue" ? { of, name: key.value } : undefined;
}

/** Objects become maps, since CEL refuses class instances and takes a `$typeName` key for a protobuf message. */
function celValue(value: unknown, seen: Map<object, CelInput>, depth: number): CelInput {
  if (["string", "number", "boolean", "bigint"].includes(typeof value)) return value as CelInput;
  if (typeof value !== "object" || value === null) return null;
  if (value instanceof Date) return value.toJSON();
  if (value instanceof Uint8Array) return value;
  const known = seen.get(value);
  if (known) return known;
  if (depth > DEEPEST_VALUE) throw new Error(`a value is nested more than ${DEEPEST_VALUE} deep`);

  if (Array.isArray(value) || value instanceof Set) {
    const list: CelInput[] = [];
    seen.set(value, list);
    for (const item of value) list.push(celValue(item, seen, depth + 1));
    return list;
  }
  const map = new Map<string, CelInput>();
  seen.set(value, map);
  for (const [key, item] of value instanceof Map ? value : Object.entries(value)) {
    if (item !== undefined) map.set(String(key), celValue(item, seen, depth + 1));
  }
  return map;
}
