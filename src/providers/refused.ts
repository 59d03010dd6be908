import type { ModelEvent, ModelFailure, ModelRequest, RefusedContent } from "../core/model.ts";
import type { Complaint } from "./complaint.ts";

// Providers share no codes for content that they will not take, so their wording is all there is to go on.

const IMAGE = /(?<![a-z])(images?|multi-?modal|vision)(?![a-z])|图片|图像/i;
/** Servers for local models say this with a 500, and OpenRouter with a 404. */
const NO_IMAGES = /image input|not a multi-?modal|not support (images?|vision|multi-?modal)/i;
const REASONING =
  /signature|encrypted[ _]content|thinking.{0,40}block|reasoning[ _'"`]+(item|details)|type .reasoning/i;
const FILTERED = [
  /invalid_prompt|bio_policy|content[ _](filter|policy|management policy)|usage polic|moderation|flagged/i,
  /data_?inspection_?failed|inappropriate content|content exists risk|high risk|sensitive content|敏感/i,
];

/** Claude's lower limit on an image's size holds only in a request with more than this many. */
const MANY_IMAGES = 20;

/** What of the conversation the provider names as its reason, if anything. */
function contentRefusedIn({ status = 400, codes, message }: Complaint): RefusedContent | undefined {
  const said = `${codes} ${message}`;
  if (status === 401 || status === 429) return undefined;
  if (NO_IMAGES.test(said)) return { content: "image" };
  if (![400, 403, 415, 422, 451].includes(status)) return undefined;
  if (status !== 403 && IMAGE.test(said)) return { content: "image", ...imageLimitsIn(message) };
  if (FILTERED.some((pattern) => pattern.test(said))) return { content: "text" };
  return status !== 403 && REASONING.test(said) ? { content: "reasoning" } : undefined;
}

function imageLimitsIn(message: string): Omit<RefusedContent, "content"> {
  const maxPixels = Number(/(\d+) pixels/.exec(message)?.[1]);
  const count = /(?:at most|up to|maximum of) (\d+) image|images?\b.{0,60}?maximum allowed:? (\d+)/i.exec(message);
  const maxImages = message.includes("many-image") ? MANY_IMAGES : Number(count?.[1] ?? count?.[2]);
  return { ...(maxPixels > 0 && { maxPixels }), ...(maxImages > 0 && { maxImages }) };
}

/** The failure that a complaint about content stands for. */
export function refusalOf(complaint: Complaint, cause: string): ModelFailure | undefined {
  const refused = contentRefusedIn(complaint);
  if (!refused) return undefined;
  const remedy = refused.content === "text" ? " A new prompt in this session goes on without what was refused." : "";
  return { kind: "rejected", message: cause + remedy, refused };
}

/** Marks a rejection that gives no known reason, since content may still have caused it. */
export function perhapsRefused(failure: ModelFailure, { status = 400, message }: Complaint): ModelFailure {
  const isInvalid = failure.kind === "rejected" && [400, 415, 422].includes(status) && !/API key/i.test(message);
  return isInvalid ? { ...failure, refused: { content: "unknown" } } : failure;
}

/** A body that is too large is so for its images, if it has any, and compaction keeps those that a user attached. */
export function withImagesAtFault(failure: ModelFailure, status: number | undefined, request: ModelRequest) {
  if (status !== 413) return failure;
  const images = request.messages
    .flatMap(({ role, parts }) => (role === "user" ? parts : []))
    .flatMap((part) => (part.type === "result" ? (part.images ?? []) : part.type === "image" ? [part] : []));
  if (images.length === 0) return failure;
  const refused: RefusedContent = { content: "image", maxImages: Math.floor(images.length / 2) };
  return { ...failure, kind: "rejected" as const, refused };
}

/** Watches a response's events, to tell a refusal of the request from a refusal of what the model went on to write. */
export class OutputWatch {
  hadOutput = false;

  pass(event: ModelEvent): ModelEvent {
    if (event.type === "stop")
      return event.reason === "refusal" && !this.hadOutput ? { ...event, refused: { content: "text" } } : event;
    this.hadOutput ||= event.type !== "alive" && event.type !== "usage";
    return event;
  }
}
