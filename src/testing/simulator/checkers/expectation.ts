import { type History, type Invocation, numberOf, type Operation, type WorldEvent } from "../history.ts";
import { applyToTree } from "../reference.ts";
import type { Scenario } from "../scenario.ts";
import { stampOf } from "../services.ts";
import { differingPaths, sameNode, type Tree } from "../tree.ts";

/** The tree after each call whose file changes stand, oldest first. */
type Layers = { call: number; tree: Tree }[];

interface Expectation {
  event: WorldEvent;
  /** What the workspace should hold after the event, were nothing half done. */
  tree: Tree;
  /** The event is one that the reference model cannot follow. */
  problem?: string;
}

/**
 * Follows a history with the reference model. It takes arguments from what the model wrote and the reach of a rollback
 * from what the user asked; from the journal it takes only which calls ended ok and which undos went through.
 */
export function* expectations({ events, calls }: History, { files }: Scenario): Generator<Expectation> {
  let layers: Layers = [];
  let beforeRollback: Layers = [];
  let operation: Operation = { kind: "run" };
  let shortBody = 0;
  let whenUndone = () => {};
  const top = () => layers.at(-1)?.tree ?? files;
  const keepUpTo = (kept: number) => {
    layers = layers.filter(({ call }) => call <= kept);
  };

  function apply(call: string, invocation: Invocation): string | undefined {
    const tree = applyToTree(top(), invocation);
    if (tree) layers = [...layers, { call: numberOf(call), tree }];
    return tree ? undefined : `${call} took effect, but ${JSON.stringify(invocation)} cannot succeed there`;
  }

  /** A change that could be neither finished nor put back may stop anywhere between the two. */
  function applyInPart(call: string, invocation: Invocation, found: Tree): string | undefined {
    const [before, after] = [top(), applyToTree(top(), invocation) ?? top()];
    if (after === before) return undefined;
    const tree = new Map([...found].filter(([path]) => !path.endsWith(".tmp")));
    const isMidway = (path: string) =>
      sameNode(tree.get(path), after.get(path)) ||
      (tree.get(path)?.kind === "folder" && !sameNode(before.get(path), after.get(path)));
    const stray = differingPaths(tree, before).find((path) => !isMidway(path));
    layers = [...layers, { call: numberOf(call), tree }];
    return stray && `${call} ended unknown, and left ${stray} neither as it was nor as it would have been`;
  }

  function follow(event: WorldEvent): string | undefined {
    if (event.type === "began") operation = event.operation;
    if (event.type === "tool" && event.action === "land" && event.path) {
      return apply(event.call, { tool: "append_file", args: { path: event.path, content: stampOf(event.id) } });
    }
    if (event.type === "ended" && event.ending.kind === "rollback" && event.ending.result.status === "done") {
      if (operation.kind === "rollback" && !operation.options.undo) keepUpTo(numberOf(operation.options.to ?? "c0"));
    }
    if (event.type !== "stored") return undefined;

    const { type, facts } = event.record;
    if (type === "round.cut" && facts.cause === "stray-closer") shortBody = facts.from;
    if (type === "undo.started") whenUndone = facts.round ? () => keepUpTo(shortBody - 1) : rollbackBy(operation);
    if (type === "undo.ended" && facts.applied) whenUndone();
    const meaning = type === "call.settled" && calls.get(facts.call)?.written?.meaning;
    if (!meaning) return undefined;
    if (event.tree) return applyInPart(facts.call, meaning, event.tree);
    return facts.outcome === "ok" ? apply(facts.call, meaning) : undefined;
  }

  function rollbackBy(asked: Operation): () => void {
    const { undo, to = "c0" } = asked.kind === "rollback" ? asked.options : {};
    return () => {
      if (undo) layers = beforeRollback;
      else {
        beforeRollback = layers;
        keepUpTo(numberOf(to));
      }
    };
  }

  for (const event of events) {
    const problem = follow(event);
    yield { event, tree: top(), problem };
  }
}
