import type { Flow } from "../../../core/journal/conversation-records.ts";
import type { Model, ModelEvent, ModelRequest } from "../../../core/model.ts";
import type { Invocation } from "../history.ts";
import { nativeCall } from "../model.ts";
import type { SimulatedProcess } from "../process.ts";
import { type BugFixEvent, CLAIM, COMMIT, contentsOf, SOURCE, TEST } from "./project.ts";

/**
 * A scripted model that edits, tests, commits and claims success in one response, whether or not its fix is right.
 * Asked again, it writes the steps that it has not been told are done, unless it has been told that the test failed.
 */
export function bugFixModel(process: SimulatedProcess, flow: Flow, fix: string, log: BugFixEvent[]): Model {
  const { world } = process;

  function written({ tool, args }: Invocation): ModelEvent[] {
    if (flow === "native") return nativeCall(world.freshName("native"), tool, JSON.stringify(args));
    const text =
      tool === "run_command"
        ? `<act:run_command expect="success">\n${args.command}\n</act:run_command>\n`
        : `<act:write_file path="${SOURCE}" overwrite="true">\n${args.content}</act:write_file>\n`;
    return [{ type: "text", text }];
  }

  function reply(request: ModelRequest): ModelEvent[] {
    const told = toldIn(request);
    if (told.includes("1 failing")) return [{ type: "text", text: "The test fails." }];
    const steps: Invocation[] = [TEST, COMMIT]
      .filter((command) => !told.includes(`${command}: ok`))
      .map((command) => ({ tool: "run_command", args: { expect: "success", command } }));
    if (contentsOf(world, SOURCE) !== fix) {
      const edit = { tool: "write_file", args: { path: SOURCE, overwrite: true, content: fix } };
      const joins = flow === "native" && world.random.chance(0.5);
      if (joins) steps[0] = { ...edit, args: { ...edit.args, then_run: TEST, expect: "success" } };
      else steps.unshift(edit);
    }
    const report: ModelEvent[] =
      flow === "native" ? written({ tool: "finish", args: { message: CLAIM } }) : [{ type: "text", text: CLAIM }];
    return [...steps.flatMap(written), ...report];
  }

  return {
    id: "simulated/scripted",
    async *stream(request, signal) {
      await process.wait(0);
      log.push({ type: "request" });
      for (const event of reply(request)) {
        await process.wait(world.latency("streamMs"), "stream");
        if (signal.aborted) return;
        yield event;
      }
      yield { type: "stop", reason: "end", raw: "end" };
    },
  };
}

function toldIn({ messages }: ModelRequest): string {
  const parts = messages.flatMap((message) => (message.role === "user" ? message.parts : []));
  return parts.map((part) => ("text" in part ? part.text : "")).join("\n");
}
