import type { Elicitor } from "../core/elicitation.ts";
import type { Approver } from "../core/policy.ts";
import type { SessionInfo, Store } from "../core/store.ts";
import type { Principal } from "../core/tool.ts";
import type { Mode } from "../policy/modes.ts";
import type { WiredRuntime } from "../runtime.ts";
import type { McpServer } from "../tools/mcp/index.ts";
import type { Masking } from "../trace/index.ts";

/** What the command line gives the agent, since flags and settings files are its business. */
export interface Backend {
  version: string;
  store: Store;
  principal: Principal;
  /** No prompt may carry a file from here: it holds the saved keys. */
  stateFolder: string;
  /** Reads the settings for a folder. `earlier` is the stored session that is being continued. */
  setUp(root: string, earlier?: SessionInfo): Promise<Setup>;
}

export interface Setup {
  /** The mode that a session starts in. */
  mode: Mode;
  /** Those that no settings file forbids. */
  modes: Mode[];
  /** What the user should know about the settings, such as that the project is not trusted. */
  warnings: string[];
  masking: Masking;
  wire(mode: Mode, servers: EditorServers, onApproval: Approver, onElicitation: Elicitor): WiredRuntime;
}

/** The MCP servers that the editor passed, and the credentials among their settings. */
export interface EditorServers {
  servers: Record<string, McpServer>;
  secrets: Record<string, string>;
}
