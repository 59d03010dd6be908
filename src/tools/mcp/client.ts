import {
  type CallToolResult,
  Client,
  type ClientOptions,
  type Implementation,
  specTypeSchemas,
} from "@modelcontextprotocol/client";
import type { StandardSchemaV1 } from "@standard-schema/spec";
import type { Callers } from "./callers.ts";
import { TASKS_EXTENSION, taskIn } from "./tasks.ts";

/** Nothing, if it is malformed. */
export function callResultIn(answer: unknown): CallToolResult | undefined {
  const checked = specTypeSchemas.CallToolResult["~standard"].validate(answer);
  return "value" in checked ? (checked.value as CallToolResult) : undefined;
}

/** A schema for a request's result, in the form that the library takes. `read` gives nothing for a malformed one. */
export function resultSchema<Result>(read: (result: unknown) => Result | undefined): StandardSchemaV1<unknown, Result> {
  const validate = (result: unknown) => {
    const value = read(result);
    return value === undefined ? { issues: [{ message: "malformed" }] } : { value };
  };
  return { "~standard": { version: 1, vendor: "legato", validate } };
}

const RESULT_OR_TASK = resultSchema((answer) => (taskIn(answer) ? answer : callResultIn(answer)));

/** The library's client, extended to take tasks and to pass a server's questions to whoever made the request. */
export class McpClient extends Client {
  constructor(
    info: Implementation,
    options: ClientOptions,
    private readonly callers: Callers,
  ) {
    super(info, {
      ...options,
      capabilities: { elicitation: { form: {}, url: {} } },
      extensions: [{ id: TASKS_EXTENSION, setup: (client) => client.acceptResultType("tools/call", "task") }],
    });
    this.setRequestHandler("elicitation/create", ({ params }, { mcpReq }) => callers.answer(params, mcpReq.signal));
  }

  /** The library passes the questions in an `input_required` result to the handler, without saying whose they are. */
  protected override _resolveNonCompleteResult: Client["_resolveNonCompleteResult"] = (decoded, flow) =>
    this.callers.within(flow.options?.signal, () => super._resolveNonCompleteResult(decoded, flow));

  /** The server may answer any call with a task. */
  get hasTasksExtension(): boolean {
    return this.getServerCapabilities()?.extensions?.[TASKS_EXTENSION] !== undefined;
  }

  /**
   * Lets `callTool` give a task. The library takes one only from a request with a schema of its own, and sets a tool's
   * headers only in `callTool`, so the schema is put in on the way from the one to the other.
   */
  override request = ((request: { method: string; params?: { task?: object } }, ...rest: unknown[]) => {
    const mayBeTask = request.method === "tools/call" && (this.hasTasksExtension || request.params?.task);
    return Reflect.apply(
      Client.prototype.request,
      this,
      mayBeTask ? [request, RESULT_OR_TASK, ...rest] : [request, ...rest],
    );
  }) as Client["request"];
}
