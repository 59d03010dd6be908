import { ToolError } from "../errors.ts";
import type { GateContext } from "./context.ts";
import { judge } from "./verdict.ts";

/** A failure that quotes a file, so that the model can repair its call without a read. */
export class QuotingError extends ToolError {
  constructor(
    message: string,
    readonly path: string,
    /** The same failure, with nothing from the file. */
    readonly unquoted: string,
  ) {
    super(message);
  }
}

/** Policy may let a model change a file that it may not read, so a quotation is judged as a read of its own. */
export async function withQuotationJudged(context: GateContext, call: string, error: unknown): Promise<unknown> {
  if (!(error instanceof QuotingError)) return error;
  const { path } = error;
  const { decision } = await judge(context, call, {
    phase: "call",
    tool: "read_file",
    risk: "read",
    effects: [{ kind: "read", path }],
    args: { path },
  });
  return decision === "allow" ? error : new ToolError(error.unquoted);
}
