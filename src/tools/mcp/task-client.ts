import { Client, type ClientOptions, type Implementation, specTypeSchemas } from "@modelcontextprotocol/client";
import type { StandardSchemaV1 } from "@standard-schema/spec";
import type { Callers } from "./callers.ts";
import { TASKS_EXTENSION, taskIn } from "./tasks.ts";

export const CALL_RESULT = specTypeSchemas.CallToolResult["~standard"];

const RESULT_OR_TASK: StandardSchemaV1 = {
  "~standard": {
    version: 1,
    vendor: "legato",
    validate: (answer) => (taskIn(answer) ? { value: answer } : CALL_RESULT.validate(answer)),
  },
};

/**
 * A client whose `callTool` may give a task. The library takes one only from a request with a schema of its own, and
 * sets a tool's headers only in `callTool`, so the schema is put in on the way from the one to the other.
 */
export class TaskClient extends Client {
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

  override request = ((request: { method: string; params?: { task?: object } }, ...rest: unknown[]) => {
    const mayBeTask = request.method === "tools/call" && (this.hasTasksExtension || request.params?.task);
    return Reflect.apply(
      Client.prototype.request,
      this,
      mayBeTask ? [request, RESULT_OR_TASK, ...rest] : [request, ...rest],
    );
  }) as Client["request"];
}
