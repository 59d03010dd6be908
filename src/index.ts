export type { ChatMessage, Transcript } from "./chat/messages.ts";
export type { SteerOptions } from "./core/conversation/steering.ts";
export type { ElicitationAnswer, ElicitationRequest, Elicitor, FormField } from "./core/elicitation.ts";
export { type ErrorCode, LegatoError, ToolError } from "./core/errors.ts";
export type { HookAnswer, HookEvent } from "./core/hook.ts";
export type { JobStatus } from "./core/job.ts";
export type { Flow, RunError, RunStatus } from "./core/journal/conversation-records.ts";
export type { RunEvent, RunResult } from "./core/journal/events.ts";
export type { Json, JsonObject } from "./core/json.ts";
export type { Limits } from "./core/limits.ts";
export type { Run } from "./core/loop/run-handle.ts";
export type {
  Message,
  Model,
  ModelEvent,
  ModelRequest,
  ProviderTool,
  ReasoningEffort,
  TokenUsage,
  ToolSpec,
} from "./core/model.ts";
export type {
  Approval,
  ApprovalAnswer,
  ApprovalDecision,
  ApprovalRequest,
  Approver,
  PolicyQuestion,
} from "./core/policy.ts";
export type { Price } from "./core/price.ts";
export type { SessionCallResult } from "./core/session/call-result.ts";
export type { JobInfo } from "./core/session/job-info.ts";
export type { ReviewOptions, ReviewResult } from "./core/session/review.ts";
export type { RollbackOptions, RollbackResult } from "./core/session/rollback.ts";
export type { Share } from "./core/store.ts";
export type { Target, TargetOrigin } from "./core/targets.ts";
export type { Todo } from "./core/todos.ts";
export type { Effect, Outcome, Principal, Recovery, Risk, ToolContext, ToolResult } from "./core/tool.ts";
export type { Authorization, Authorize, Mode } from "./policy/index.ts";
export { createModel, type ModelOptions } from "./providers/index.ts";
export type { CallbackOptions } from "./runtime/callbacks.ts";
export type { ChatOptions } from "./runtime/chat.ts";
export type { Jobs } from "./runtime/jobs.ts";
export type {
  Approvals,
  CallerOptions,
  CallOptions,
  ForkOptions,
  GrantSummary,
  ResumeOptions,
  RunOptions,
  Runtime,
  Session,
  SessionOptions,
  SubagentOptions,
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
export type { HookOptions } from "./settings/hooks.ts";
export type { BudgetOptions, PolicyOptions, RuleOptions } from "./settings/index.ts";
export type { JobDefinition } from "./tools/define-job.ts";
export { type AnyToolDefinition, defineTool, type ToolDefinition, type ToolSource } from "./tools/define-tool.ts";
export { type LockOptions, lockedTools } from "./tools/lock/source.ts";
export { type McpOptions, type McpServer, mcpTools } from "./tools/mcp/index.ts";
export type { OAuthSettings } from "./tools/mcp/oauth/settings.ts";
export { type McpSignIn, mcpSignIn } from "./tools/mcp/oauth/sign-in.ts";
export type { OAuthStorage } from "./tools/mcp/oauth/storage.ts";
export { type OpenApiOptions, openApiTools } from "./tools/openapi/index.ts";
export type { JsonSchema } from "./tools/schema.ts";
export type { Attachment } from "./workspace/attachments.ts";
