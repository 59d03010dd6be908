import { cliHarness } from "../support/cli.ts";

// The payloads have the fields that Claude Code 2.1, Codex 0.177 and Gemini CLI 0.72 send.

const patch = (...lines: string[]) => ["*** Begin Patch", ...lines, "*** End Patch"].join("\n");

export { patch };

export const SHAPES = {
  "claude-code": {
    events: { before: "PreToolUse", after: "PostToolUse" },
    more: (id) => ({ permission_mode: "default", tool_use_id: id }),
    command: (command) => [
      "Bash",
      { command, description: "Run it" },
      { stdout: "out", stderr: "", interrupted: false },
    ],
    write: (path, content) => ["Write", { file_path: path, content }, { type: "create", filePath: path }],
    edit: (path, old_string, new_string) => [
      "Edit",
      { file_path: path, old_string, new_string, replace_all: false },
      {},
    ],
    read: (path) => ["Read", { file_path: path }, { type: "text", file: { content: "what it holds" } }],
    mcp: (args) => ["mcp__shop__refund", args, [{ type: "text", text: "paid" }]],
    decisionIn: ({ hookSpecificOutput: { permissionDecision, permissionDecisionReason } }) => [
      permissionDecision,
      permissionDecisionReason,
    ],
  },
  codex: {
    events: { before: "PreToolUse", after: "PostToolUse" },
    more: (id) => ({ turn_id: "turn-1", model: "scripted", permission_mode: "default", tool_use_id: id }),
    command: (command) => ["Bash", { command }, "out\n"],
    write: (path, content) => [
      "apply_patch",
      { command: patch(`*** Add File: ${path}`, `+${content.trim()}`) },
      "Exit code: 0\n",
    ],
    edit: (path, from, to) => [
      "apply_patch",
      { command: patch(`*** Update File: ${path}`, "@@", `-${from}`, `+${to}`) },
      "Exit code: 0\n",
    ],
    read: (path) => ["view_image", { path }, ""],
    mcp: (args) => ["mcp__shop__refund", args, { content: [] }],
    decisionIn: ({ hookSpecificOutput: { permissionDecision, permissionDecisionReason } }) => [
      permissionDecision,
      permissionDecisionReason,
    ],
  },
  gemini: {
    events: { before: "BeforeTool", after: "AfterTool" },
    more: () => ({ timestamp: "2026-01-01T00:00:00.000Z" }),
    command: (command) => ["run_shell_command", { command }, { llmContent: "Output: out", returnDisplay: "out" }],
    write: (path, content) => ["write_file", { file_path: path, content }, { llmContent: "Successfully created" }],
    edit: (path, old_string, new_string) => [
      "replace",
      { file_path: path, instruction: "Change it", old_string, new_string },
      { llmContent: "Modified" },
    ],
    read: (path) => ["read_file", { file_path: path }, { llmContent: "what it holds" }],
    mcp: (args) => [
      "mcp_shop_refund",
      args,
      { llmContent: "paid" },
      { mcp_context: { server_name: "shop", tool_name: "refund" } },
    ],
    decisionIn: ({ decision, reason }) => [decision, reason],
  },
};
export type AgentName = keyof typeof SHAPES;
export const AGENTS = Object.keys(SHAPES) as AgentName[];

/** Plays one agent's part against the built command, in a project with these settings. */
export async function hooked(agent: AgentName, settings: object = {}, files: Record<string, string> = {}) {
  const h = await cliHarness([], { files: { "legato.yaml": JSON.stringify(settings), ...files } });
  const shape = SHAPES[agent];
  let count = 0;
  const payloadOf = (event: string, more = {}) =>
    JSON.stringify({ session_id: "s-1", transcript_path: null, cwd: h.root, hook_event_name: event, ...more });
  const send = (event: string, more = {}, flags: string[] = []) =>
    h.legato(["hook", agent, ...flags], { input: payloadOf(event, more) });

  /** Announces a call. `done` reports it. */
  async function before([tool_name, tool_input, tool_response, extra], flags: string[] = [], more = {}) {
    const call = { tool_name, tool_input, ...shape.more(`call_${++count}`), ...extra, ...more };
    const { code, stdout, stderr } = await send(shape.events.before, call, flags);
    const output = stdout ? JSON.parse(stdout) : undefined;
    const [decision, reason] =
      code === 2 ? ["deny", stderr] : output ? shape.decisionIn(output) : [code === 0 ? "pass" : "broken"];
    const done = (report: object = { tool_response }, event = shape.events.after) =>
      send(event, { ...call, ...report }, flags);
    return { decision, reason, output, done };
  }
  const session = `${agent}-s-1`;
  return {
    ...{ ...h, shape, session, send, before, payloadOf },
    decisionOn: async (call, flags?: string[], more?: object) => (await before(call, flags, more)).decision,
    outcomes: async () => (await h.legato(["sessions", session, "--json"])).last().calls.map(({ outcome }) => outcome),
    /** With the lines joined, since the terminal's width wraps them. */
    text: async (...args: string[]) => (await h.legato(args)).stdout.replace(/\s+/g, " "),
  };
}
