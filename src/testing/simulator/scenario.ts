import type { Flow } from "../../core/journal/conversation-records.ts";
import type { Feedback, Recovery, Risk } from "../../core/tool.ts";
import { FLOWS } from "../../inline/flows.ts";
import type { Dice } from "./dice.ts";
import { bytesOf, type Tree, type TreeNode } from "./tree.ts";

export const MAX_ROUNDS = 7;

/** How one of the host's own tools behaves. */
export interface Service {
  name: string;
  recovery: Recovery;
  risk: Risk;
  feedback: Feedback;
  offersUndo: boolean;
  /** It appends to a path that it declares. */
  writesFile: boolean;
  /** It changes something that no snapshot covers. */
  reachesOut: boolean;
}

/** What a seed fixes before anything runs. Rates differ by seed, since some bugs need calm and others a storm. */
export interface Scenario {
  flow: Flow;
  files: Tree;
  services: Service[];
  mode: "ask" | "edit";
  attended: boolean;
  /** The chance that the approver leaves a question for later. */
  parkRate: number;
  /** The chance of each mistake by the model, and of each failure of a stream or a tool. */
  mishapRate: number;
  /** The weight of the host's tools among the model's calls. */
  serviceWeight: number;
  /** The model never says that it is done. */
  stubborn: boolean;
  longestChunk: number;
  slowest: { streamMs: number; storeMs: number; toolMs: number; approvalMs: number };
}

export function drawScenario(dice: Dice): Scenario {
  return {
    flow: dice.pick(FLOWS),
    files: drawFiles(dice),
    services: [
      drawService(dice, "charge", "never"),
      drawService(dice, "upsert", "repeat"),
      drawService(dice, "book", "reconcile"),
    ],
    mode: dice.weighted({ edit: 3, ask: 1 }),
    attended: dice.chance(0.95),
    parkRate: dice.pick([0, 0.3, 0.8]),
    mishapRate: dice.pick([0, 0.05, 0.15, 0.3]),
    serviceWeight: dice.pick([0, 3, 12]),
    stubborn: dice.chance(0.02),
    longestChunk: dice.pick([3, 20, 100, 5000]),
    slowest: {
      streamMs: dice.pick([0, 5, 40]),
      storeMs: dice.pick([0, 2, 30]),
      toolMs: dice.pick([0, 10, 200]),
      approvalMs: dice.pick([0, 50, 5000]),
    },
  };
}

function drawService(dice: Dice, name: string, recovery: Recovery): Service {
  const risk = dice.weighted({ write: 3, network: 1, critical: 1 });
  const [offersUndo, writesFile] = [dice.chance(0.5), dice.chance(0.4)];
  // A `write` tool that declares paths and has no undo claims that those paths are all that it changes.
  const reachesOut = !writesFile || offersUndo || risk !== "write";
  const feedback = dice.weighted({ predictable: 4, informative: 1 });
  return { name, recovery, risk, feedback, offersUndo, writesFile, reachesOut };
}

function drawFiles(dice: Dice): Tree {
  const file = (name: string, ...modes: number[]): TreeNode => ({
    kind: "file",
    mode: dice.pick(modes),
    bytes: bytesOf(`${name}-1; première\n${name}-2; 第二${dice.pick(["\n", ""])}`),
  });
  const folder = (): TreeNode => ({ kind: "folder", mode: dice.pick([0o755, 0o700, 0o775, 0o555]) });
  const candidates: [string, TreeNode][] = [
    ["a.txt", file("a", 0o644, 0o600, 0o664)],
    ["run.sh", file("run", 0o755, 0o444)],
    ["image.bin", { kind: "file", mode: 0o644, bytes: "\x89\0\0\0\xff\x01\xfe\0\0\x07\x02" }],
    ["docs", folder()],
    ["docs/b.txt", file("b", 0o644, 0o640)],
    ["docs/up", { kind: "symlink", target: "../a.txt" }],
    ["docs/deep", folder()],
    ["docs/deep/c.txt", file("c", 0o644, 0o755)],
    ["alias", { kind: "symlink", target: "a.txt" }],
    ["shelf", { kind: "symlink", target: "docs" }],
    ["exit", { kind: "symlink", target: "../elsewhere" }],
  ];
  const files = new Map<string, TreeNode>();
  for (const [path, node] of candidates) {
    const hasParent = !path.includes("/") || files.has(path.slice(0, path.lastIndexOf("/")));
    if (hasParent && dice.chance(0.7)) files.set(path, node);
  }
  return files;
}
