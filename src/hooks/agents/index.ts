import type { Agent } from "../event.ts";
import { claudeCode } from "./claude-code.ts";
import { codex } from "./codex.ts";
import { gemini } from "./gemini.ts";
import type { AgentName } from "./names.ts";

export type { AgentName };
export const AGENTS: Record<AgentName, Agent> = { "claude-code": claudeCode, codex, gemini };
