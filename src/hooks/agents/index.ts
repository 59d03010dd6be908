import { claudeCode } from "./claude-code.ts";
import { codex } from "./codex.ts";
import { gemini } from "./gemini.ts";

export const AGENTS = { "claude-code": claudeCode, codex, gemini } as const;
export type AgentName = keyof typeof AGENTS;
