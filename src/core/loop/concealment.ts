import { CALL_TOOL, CONTINUE } from "../control-tools.ts";
import type { ReplyContext } from "../conversation/context.ts";
import { isResubmission } from "../conversation/resubmit.ts";
import type { ResponsePart } from "../journal/conversation-records.ts";
import type { RecordShapes } from "../journal/records.ts";
import { isObject, type JsonObject } from "../json.ts";
import type { Redactor } from "../redaction.ts";

type Received = RecordShapes["call.received"]["content"];

/** The fields of this call that policy keeps out of the journal. A resubmission has those of the call that it names. */
export function redactedFields(
  { policy, principal, conversation, tools }: ReplyContext,
  tool: string,
  args: JsonObject,
): string[] {
  if (tool === CALL_TOOL) {
    const fields = policy.redactions(String(args.name), principal);
    return isObject(args.arguments) || fields.length === 0
      ? fields.map((field) => `arguments.${field}`)
      : ["arguments"];
  }
  if (!isResubmission({ tool })) return policy.redactions(tool, principal);
  const real = conversation.calls.get(String(args.call))?.settlement?.tool ?? tool;
  const fields = policy.redactions(real, principal);
  return tool === CONTINUE && tools.get(real)?.body.some((name) => fields.includes(name))
    ? [...fields, "content"]
    : fields;
}

/**
 * A call as the journal may hold it. One with redacted fields is written out afresh from its arguments, since its own
 * text could spell a value in many ways. The model sees that form too, so history is the same after a resume.
 */
export function concealCall(
  run: ReplyContext,
  call: string,
  tool: string,
  received: Received,
  saidFrom: number,
): Received {
  const { redactor } = run;
  const fields = redactedFields(run, tool, received.args);
  if (fields.length === 0 && redactor.isEmpty) return received;

  const args = redactor.concealWithin(redactor.conceal(call, received.args, fields));
  const [before, own] = [received.said.slice(0, saidFrom), received.said.slice(saidFrom)];
  const rewritten = own.slice(-1).map((piece): ResponsePart => {
    if (piece.type === "call") return { ...piece, arguments: JSON.stringify(args) };
    return "text" in piece ? { ...piece, text: asTag(tool, args) } : piece;
  });
  const said = concealSaid(redactor, [...before, ...(fields.length > 0 ? rewritten : own)]);
  return { said, args, problem: received.problem && redactor.mask(received.problem) };
}

/** Reasoning that had to be masked no longer fits its signature, so it loses its end and is not sent back. */
export function concealSaid(redactor: Redactor, said: ResponsePart[]): ResponsePart[] {
  if (redactor.isEmpty) return said;
  let altered = false;
  return said.flatMap((piece): ResponsePart[] => {
    if (piece.type === "reasoning.end") {
      const end: ResponsePart = altered ? { type: "reasoning.dropped" } : piece;
      altered = false;
      return [end];
    }
    if (piece.type === "call")
      return [{ ...piece, arguments: JSON.stringify(redactor.concealWithin(JSON.parse(piece.arguments))) }];
    if (!("text" in piece)) return [piece];
    const text = redactor.mask(piece.text);
    altered ||= piece.type === "reasoning" && text !== piece.text;
    return [{ ...piece, text }];
  });
}

export function asTag(tool: string, args: JsonObject): string {
  const escaped = (text: string) => text.replaceAll("&", "&amp;").replaceAll('"', "&quot;").replaceAll("<", "&lt;");
  const attributes = Object.entries(args).map(
    ([name, value]) => ` ${name}="${escaped(typeof value === "string" ? value : JSON.stringify(value))}"`,
  );
  return `<act:${tool}${attributes.join("")}/>`;
}
