export type { SteerOptions } from "./core/conversation/steering.ts";
export { type ErrorCode, LegatoError, ToolError, type ToolErrorOptions } from "./core/errors.ts";
export type { CutCause, Flow, RoundStop, RunError, RunStatus } from "./core/journal/conversation-records.ts";
export type { NoticeKind, RunEvent, RunResult, StagedWork } from "./core/journal/events.ts";
export type { Savings } from "./core/journal/savings.ts";
export type { Json, JsonObject } from "./core/json.ts";
export type { Limits } from "./core/limits.ts";
export type { Run } from "./core/loop/run-handle.ts";
export type {
  AssistantPart,
  Message,
  Model,
  ModelEvent,
  ModelFailure,
  ModelRequest,
  ProviderTool,
  ReasoningEffort,
  StopReason,
  TokenUsage,
  ToolSpec,
  UserPart,
} from "./core/model.ts";
export type {
  Approval,
  ApprovalAnswer,
  ApprovalDecision,
  ApprovalRequest,
  Approver,
  PolicyQuestion,
  Verdict,
} from "./core/policy.ts";
export type { Price } from "./core/price.ts";
export type { SessionCallResult } from "./core/session/call-result.ts";
export type { Resolution } from "./core/session/resolve.ts";
export type { ReviewOptions, ReviewResult } from "./core/session/review.ts";
export type { RollbackOptions, RollbackResult } from "./core/session/rollback.ts";
export type { Share } from "./core/store.ts";
export type {
  Effect,
  Feedback,
  Outcome,
  OutputPolicy,
  Principal,
  Recovery,
  Risk,
  ToolContext,
  ToolResult,
} from "./core/tool.ts";
export type { FileChange } from "./core/workspace.ts";
export type { Authorization, Authorize, Mode } from "./policy/index.ts";
export { createModel, type ModelOptions } from "./providers/index.ts";
export type {
  Approvals,
  CallOptions,
  GrantSummary,
  ResumeOptions,
  RunOptions,
  Runtime,
  Session,
  SessionOptions,
} from "./runtime/options.ts";
export {
  createRuntime,
  type PostgresOptions,
  postgresStore,
  type RuntimeOptions,
  type Store,
  type StoreOptions,
  sqliteStore,
} from "./runtime/public.ts";
export type { BudgetOptions, PolicyOptions, RuleOptions, TotalOptions } from "./settings/index.ts";
export type { ExampleOptions } from "./settings/options.ts";
export type { ProviderToolSetting } from "./settings/tools.ts";
export { type AnyToolDefinition, defineTool, type ToolDefinition, type ToolSource } from "./tools/define-tool.ts";
export { type McpOptions, type McpServer, type McpToolSettings, mcpTools } from "./tools/mcp/index.ts";
export type { JsonSchema } from "./tools/schema.ts";
export type { Attachment } from "./workspace/attachments.ts";
