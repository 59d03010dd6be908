import { longestSide } from "../core/image-size.ts";
import type { ImagePart } from "../core/model.ts";

/** The lowest of the providers' limits is 5 MB of base64. */
export const LARGEST_IMAGE_BYTES = 3_750_000;

/** What the first bytes say that it is, since a name or a declared type may be wrong and providers check. */
export function imageTypeOf(bytes: Uint8Array): ImagePart["mediaType"] | undefined {
  const start = Buffer.from(bytes.subarray(0, 12)).toString("latin1");
  if (start.startsWith("\x89PNG\r\n\x1a\n")) return "image/png";
  if (start.startsWith("\xff\xd8\xff")) return "image/jpeg";
  if (/^GIF8[79]a/.test(start) && bytes.includes(0)) return "image/gif";
  return start.startsWith("RIFF") && start.slice(8) === "WEBP" ? "image/webp" : undefined;
}

/** Nothing, unless the bytes are an image that providers take. */
export function imageOf(bytes: Uint8Array): ImagePart | undefined {
  const mediaType = bytes.length <= LARGEST_IMAGE_BYTES ? imageTypeOf(bytes) : undefined;
  return mediaType && { type: "image", mediaType, data: Buffer.from(bytes).toString("base64") };
}

/** Its header states a size, and its end is there. A provider would refuse the whole request for one that fails this. */
export function isIntact(image: ImagePart): boolean {
  return longestSide(image) > 0 && HAS_END[image.mediaType](Buffer.from(image.data, "base64"));
}

// Cameras and editors put data of their own after the end.
const HAS_END: Record<ImagePart["mediaType"], (bytes: Buffer) => boolean> = {
  "image/png": (bytes) => bytes.includes("IEND"),
  "image/jpeg": (bytes) => bytes.includes(Buffer.of(0xff, 0xd9)),
  "image/gif": (bytes) => bytes.includes(Buffer.of(0x00, 0x3b)),
  "image/webp": (bytes) => bytes.readUInt32LE(4) + 8 <= bytes.length,
};
