import type { Flow } from "../../core/journal/conversation-records.ts";
import type { Feedback, Recovery, Risk } from "../../core/tool.ts";
import { FLOWS } from "../../inline/flows.ts";
import type { Random } from "./random.ts";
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
  hasExternalEffect: boolean;
}

/** What a seed fixes before anything runs. Rates differ by seed, since some bugs show only with few faults and others with many. */
export interface Scenario {
  flow: Flow;
  files: Tree;
  services: Service[];
  mode: "ask" | "edit";
  attended: boolean;
  /** The chance that the approver leaves a question for later. */
  parkRate: number;
  /** The chance of each mistake by the model, and of each failure of a stream or a tool. */
  errorRate: number;
  /** The weight of the host's tools among the model's calls. */
  serviceWeight: number;
  /** The model never says that it is done. */
  neverFinishes: boolean;
  longestChunk: number;
  slowest: { streamMs: number; storeMs: number; toolMs: number; approvalMs: number };
}

export function drawScenario(random: Random): Scenario {
  return {
    flow: random.pick(FLOWS),
    files: drawFiles(random),
    services: [
      drawService(random, "charge", "never"),
      drawService(random, "upsert", "repeat"),
      drawService(random, "book", "reconcile"),
    ],
    mode: random.weighted({ edit: 3, ask: 1 }),
    attended: random.chance(0.95),
    parkRate: random.pick([0, 0.3, 0.8]),
    errorRate: random.pick([0, 0.05, 0.15, 0.3]),
    serviceWeight: random.pick([0, 3, 12]),
    neverFinishes: random.chance(0.02),
    longestChunk: random.pick([3, 20, 100, 5000]),
    slowest: {
      streamMs: random.pick([0, 5, 40]),
      storeMs: random.pick([0, 2, 30]),
      toolMs: random.pick([0, 10, 200]),
      approvalMs: random.pick([0, 50, 5000]),
    },
  };
}

function drawService(random: Random, name: string, recovery: Recovery): Service {
  const risk = random.weighted({ write: 3, network: 1, critical: 1 });
  const [offersUndo, writesFile] = [random.chance(0.5), random.chance(0.4)];
  // A `write` tool that declares paths and has no undo claims that those paths are all that it changes.
  const hasExternalEffect = !writesFile || offersUndo || risk !== "write";
  const feedback = random.weighted({ predictable: 4, informative: 1 });
  return { name, recovery, risk, feedback, offersUndo, writesFile, hasExternalEffect };
}

function drawFiles(random: Random): Tree {
  const file = (name: string, ...modes: number[]): TreeNode => ({
    kind: "file",
    mode: random.pick(modes),
    bytes: bytesOf(`${name}-1; première\n${name}-2; 第二${random.pick(["\n", ""])}`),
  });
  const folder = (): TreeNode => ({ kind: "folder", mode: random.pick([0o755, 0o700, 0o775, 0o555]) });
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
    if (hasParent && random.chance(0.7)) files.set(path, node);
  }
  return files;
}
