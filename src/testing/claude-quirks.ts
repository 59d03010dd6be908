import type { Piece, RecordedImage } from "./script.ts";
import { demand } from "./vendor.ts";

const WRITES_UPDATES = /claude-(fable|mythos|(sonnet|opus)-(5[-.][5-9]\b|[6-9]))/;

/**
 * A reply as Claude's newer models return it: text before a call becomes a thinking block of its own. That block holds
 * a summary, here the text without its tags, and only if `display` asks for it. Other models' replies are unchanged.
 */
export function withProgressUpdates(pieces: Piece[], model: string, display: unknown): Piece[] {
  if (!WRITES_UPDATES.test(model)) return pieces;
  const lastCall = pieces.findLastIndex(
    (piece) => typeof piece === "object" && ("call" in piece || "providerCall" in piece),
  );
  return pieces.map((piece, at) => {
    if (typeof piece === "object") return "reasoning" in piece && display !== "summarized" ? { reasoning: "" } : piece;
    if (at > lastCall) return piece;
    const summary = piece.replace(/<act:(\w+)[^>]*?(\/>|>[\s\S]*?<\/act:\1>)/g, "").trim();
    const isShown = display === "updates" || display === "summarized";
    return { reasoning: isShown ? summary : "", ...(typeof pieces[at - 1] !== "string" && { newBlock: true }) };
  });
}

/** Only a PNG is measured. */
export function demandImageSizes(images: RecordedImage[]): void {
  const [limit, requests] = images.length > 20 ? [2000, " for many-image requests"] : [8000, ""];
  for (const { mediaType, data } of images) {
    const header = Buffer.from(data.slice(0, 32), "base64");
    if (mediaType !== "image/png" || header.length < 24) continue;
    demand(
      Math.max(header.readUInt32BE(16), header.readUInt32BE(20)) <= limit,
      `image.source.base64.data: At least one of the image dimensions exceed max allowed size${requests}: ${limit} pixels`,
    );
  }
}
