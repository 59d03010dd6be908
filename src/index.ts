export { type ErrorCode, LegatoError, ToolError, type ToolErrorOptions } from "./core/errors.ts";
export type { RunEvent, RunResult } from "./core/journal/events.ts";
export type { Flow, RunStatus } from "./core/journal/records.ts";
export type { Json, JsonObject } from "./core/json.ts";
export type { Limits } from "./core/limits.ts";
export type { Message, Model, ModelEvent, ModelRequest, ReasoningEffort, TokenUsage } from "./core/model.ts";
export type { Approval, ApprovalAnswer, ApprovalDecision, ApprovalRequest } from "./core/policy.ts";
export type { Price } from "./core/price.ts";
export type { ReviewOptions, ReviewResult } from "./core/recovery/review.ts";
export type { RollbackOptions, RollbackResult } from "./core/recovery/rollback.ts";
export type { Run } from "./core/run/run-handle.ts";
export type { Savings } from "./core/spend/savings.ts";
export type { Store } from "./core/store.ts";
export type { Effect, Outcome, OutputPolicy, Principal, Risk, ToolContext, ToolResult } from "./core/tool.ts";
export type { Authorization, Authorize, Mode } from "./policy/index.ts";
export { createModel, type ModelOptions } from "./providers/index.ts";
export type {
  Approvals,
  GrantSummary,
  ResumeOptions,
  RunOptions,
  Runtime,
  RuntimeOptions,
  SessionOptions,
} from "./runtime/options.ts";
export { createRuntime } from "./runtime.ts";
export type { BudgetOptions, PolicyOptions, RuleOptions, TotalOptions } from "./settings/index.ts";
export { postgresStore, sqliteStore } from "./store/index.ts";
export { type AnyToolDefinition, defineTool, type ToolDefinition, type ToolSource } from "./tools/define-tool.ts";
export { type McpOptions, type McpServer, type McpToolSettings, mcpTools } from "./tools/mcp/index.ts";
export type { Attachment } from "./workspace/attachments.ts";
