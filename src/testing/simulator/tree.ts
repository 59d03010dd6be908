/** `bytes` holds one character for each byte, so that contents compare with `===`. */
export type TreeNode =
  | { kind: "file"; mode: number; bytes: string }
  | { kind: "folder"; mode: number }
  | { kind: "symlink"; target: string };

/** A workspace at one instant, by relative path. */
export type Tree = ReadonlyMap<string, TreeNode>;

export function bytesOf(text: string): string {
  return Buffer.from(text).toString("latin1");
}

export function textOf(bytes: string): string {
  return Buffer.from(bytes, "latin1").toString();
}

export function describeNode(node: TreeNode | undefined): string {
  if (!node) return "absent";
  if (node.kind === "symlink") return `a link to ${node.target}`;
  const mode = node.mode.toString(8);
  return node.kind === "folder" ? `a folder (${mode})` : `a file (${mode}) of ${JSON.stringify(node.bytes)}`;
}

export function differingPaths(a: Tree, b: Tree): string[] {
  return [...new Set([...a.keys(), ...b.keys()])].filter((path) => !sameNode(a.get(path), b.get(path)));
}

export function sameNode(a: TreeNode | undefined, b: TreeNode | undefined): boolean {
  if (a?.kind === "file") return b?.kind === "file" && a.mode === b.mode && a.bytes === b.bytes;
  if (a?.kind === "folder") return b?.kind === "folder" && a.mode === b.mode;
  return a ? b?.kind === "symlink" && a.target === b.target : !b;
}

/** The first difference in words, if there is one. */
export function mismatch(found: Tree, expected: Tree): string | undefined {
  const [path] = differingPaths(found, expected);
  return path && `${path} is ${describeNode(found.get(path))}, but should be ${describeNode(expected.get(path))}`;
}
