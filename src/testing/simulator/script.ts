import type { Flow } from "../../core/journal/conversation-records.ts";
import type { Args, Invocation, KnownCall, WrittenCall } from "./history.ts";
import { applyToTree } from "./reference.ts";
import { LOOKUP } from "./services.ts";
import type { Tree } from "./tree.ts";
import type { World } from "./world.ts";

const NEW_PATHS = [
  "new.txt",
  "a.txt",
  "docs",
  "out",
  "out/d.txt",
  "out/in/e.txt",
  "docs/f.txt",
  "shelf/g.txt",
  "alias",
];
const BAD_PATHS = ["../secret.txt", "exit/h.txt", "a.txt/i.txt", "missing/none.txt"];
export const READS = ["read_file", "list_dir", LOOKUP];
const TRIES_FOR_A_SOUND_CALL = 4;

export type Piece =
  | { kind: "prose" | "reasoning"; text: string }
  | { kind: "call"; call: WrittenCall }
  | { kind: "stray-closer"; tool: string };

/** Makes up the model's next response. It sees the workspace and the outcomes so far, as a model that read well would. */
export function composeReply(world: World, flow: Flow): Piece[] {
  return new Composer(world, flow).reply();
}

/** Makes up a few calls for an outside agent. */
export function composeCalls(world: World): WrittenCall[] {
  const composer = new Composer(world, "classic");
  return Array.from({ length: world.random.between(1, 4) }, () => ({
    ...composer.add(composer.freshCall()),
    malformed: false,
  }));
}

class Composer {
  /** The workspace as it will be if all that is written so far succeeds. */
  private tree: Tree;

  constructor(
    private readonly world: World,
    private readonly flow: Flow,
  ) {
    this.tree = world.disk.tree();
  }

  reply(): Piece[] {
    const { random, scenario, history } = this.world;
    const pieces: Piece[] = random.chance(0.2) ? [{ kind: "reasoning", text: "Let me think this through." }] : [];
    const fresh = scenario.neverFinishes ? 1 : history.round > 2 && random.chance(0.5) ? 0 : random.between(1, 6);
    const repairs = this.repairs();
    for (let index = 0; index < repairs.length + fresh; index++) {
      if (random.chance(0.2)) pieces.push({ kind: "prose", text: "Next, a < b.\n" });
      pieces.push({ kind: "call", call: this.add(repairs[index] ?? this.freshCall()) });
      pieces.push(...this.strayText(pieces));
    }
    if (scenario.neverFinishes) return pieces;

    const ending = random.weighted({
      prose: 5,
      finish: { native: 6, inline: 1, classic: 1, text: 0 }[this.flow],
      none: 2,
    });
    if (ending === "prose") pieces.push({ kind: "prose", text: "That is all done." });
    if (ending === "finish") pieces.push({ kind: "call", call: this.written("finish", { message: "Finished.\n" }) });
    return pieces;
  }

  private strayText(before: Piece[]): Piece[] {
    const { world } = this;
    if (this.flow === "classic" || !world.goesWrong(0.5)) return [];
    if (world.random.chance(0.3)) return [{ kind: "prose", text: '```\n<act:delete_file path="a.txt"/>\n```\n' }];
    const bodies = before.flatMap((piece) => (piece.kind === "call" && piece.call.args.content ? piece.call.tool : []));
    return [{ kind: "stray-closer", tool: world.random.pick(bodies.length > 0 ? bodies : ["write_file"]) }];
  }

  /** Retries or continues one call of the last round. Sometimes it picks one that succeeded, or retries twice. */
  private repairs(): WrittenCall[] {
    const { world } = this;
    const { random, history } = world;
    const last = [...history.calls.values()].filter((call) => call.round === history.round - 1 && !call.written?.echo);
    const unfinished = last.filter((call) => call.settlements[0]?.outcome !== "ok");
    const candidates = world.goesWrong() ? last : unfinished;
    const drafted = candidates.find((call) => call.settlements[0]?.kept);
    const repair = candidates.length > 0 && random.chance(0.7) && this.repairOf(drafted ?? random.pick(candidates));
    return !repair ? [] : world.goesWrong() ? [repair, repair] : [repair];
  }

  private repairOf({ id, written, settlements: [settlement] }: KnownCall): WrittenCall | undefined {
    const { random } = this.world;
    if (!written || written.malformed || !settlement) return undefined;
    const { meaning } = written;
    if (settlement.kept) {
      const body = String(meaning.args.content ?? "");
      // The draft may end in the first characters of a closing tag, or lack the arguments that a redo was to change.
      if (settlement.kept > body.length || written.tool === "redo") return undefined;
      return this.written("continue_call", { call: id, content: body.slice(settlement.kept) }, meaning);
    }
    const resolved = this.world.history.records("call.resolved").some(({ facts }) => facts.call === id);
    if (settlement.outcome === "unknown" && !resolved && random.chance(0.5)) {
      return { ...this.written(meaning.tool, meaning.args), echo: true };
    }
    const overrides: Args = "content" in meaning.args && random.chance(0.5) ? { path: random.pick(NEW_PATHS) } : {};
    return this.written("redo", { call: id, ...overrides }, { ...meaning, args: { ...meaning.args, ...overrides } });
  }

  add(call: WrittenCall): WrittenCall {
    this.tree = applyToTree(this.tree, call.meaning) ?? this.tree;
    return call;
  }

  freshCall(): WrittenCall {
    let invocation = this.invocation();
    const tries = this.world.goesWrong(0.5) ? 0 : TRIES_FOR_A_SOUND_CALL;
    for (let tried = 0; tried < tries && !applyToTree(this.tree, invocation); tried++) invocation = this.invocation();
    return { ...this.written(invocation.tool, invocation.args), malformed: this.world.goesWrong(0.2) };
  }

  private invocation(): Invocation {
    const { world } = this;
    const { random, scenario } = world;
    const weights = { write_file: 4, append_file: 4, edit_file: 2, make_dir: 1, touch_file: 1, copy_file: 2 };
    const more = { move_file: 2, delete_file: 2, read_file: 1, list_dir: 0.3, [LOOKUP]: 1 };
    const tool = random.weighted({ ...weights, ...more, service: scenario.serviceWeight });
    const overwrite = !world.goesWrong();
    switch (tool) {
      case "write_file":
        return { tool, args: { path: this.path(0.4), overwrite, content: this.body() } };
      case "append_file":
        return { tool, args: { path: this.path(0.6), content: this.body() } };
      case "edit_file":
        return { tool, args: this.edit() };
      case "make_dir":
      case "touch_file":
        return { tool, args: { path: this.path(0.1) } };
      case "copy_file":
      case "move_file":
        return { tool, args: { source: this.path(1), destination: this.path(0.3), overwrite } };
      case "delete_file":
      case "read_file":
      case "list_dir":
        return { tool, args: { path: this.path(1) } };
      case LOOKUP:
        return { tool, args: { id: world.freshName("order") } };
      case "service": {
        const { name, writesFile } = random.pick(scenario.services);
        const id = world.freshName("order");
        return { tool: name, args: writesFile ? { id, path: random.pick(["a.txt", "new.txt"]) } : { id } };
      }
    }
  }

  private path(chanceOfExisting: number): string {
    const { world } = this;
    if (world.goesWrong(0.3)) return world.random.pick(BAD_PATHS);
    const existing = [...this.tree.keys()].filter((path) => !path.endsWith(".tmp"));
    return world.random.pick(existing.length > 0 && world.random.chance(chanceOfExisting) ? existing : NEW_PATHS);
  }

  /** No two lines anywhere are alike, so a lost or repeated one always shows. */
  private body(): string {
    const { world } = this;
    const lines = Array.from(
      { length: world.random.between(1, 4) },
      () => `${world.freshName("line-")}; é 汉 😀 "<b>"`,
    );
    return lines.join("\n") + world.random.pick(["\n", "\n", ""]);
  }

  private edit(): Args {
    const { world } = this;
    const path = this.path(1);
    const node = this.tree.get(path);
    const phrases = (node?.kind === "file" && node.bytes.match(/[a-z]+-\d+;/g)) || ["a-1;"];
    const all = world.random.chance(0.2);
    const old_text = all ? ";" : world.random.pick(phrases);
    return { path, replace_all: all, old_text, new_text: `${old_text} ${world.freshName("edit-")};` };
  }

  private written(tool: string, args: Args, meaning: Invocation = { tool, args }): WrittenCall {
    const { flow, world } = this;
    const isInformative = world.scenario.services.some((one) => one.name === tool && one.feedback === "informative");
    const isTaught = flow === "inline" && !READS.includes(tool) && !isInformative && tool !== "finish";
    // A tool that is taught as a tag is accepted as a function call too.
    const native = flow !== "text" && (!isTaught || world.random.chance(0.15));
    return { tool, args, meaning, native, malformed: false };
  }
}
