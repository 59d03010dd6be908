import type { ImagePart } from "./model.ts";

/** The longer of an image's sides in pixels, as its header states it. 0 if the header cannot be read. */
export function longestSide({ mediaType, data }: ImagePart): number {
  try {
    return Math.max(...SIDES[mediaType](Buffer.from(data, "base64")));
  } catch {
    return 0;
  }
}

const SIDES: Record<ImagePart["mediaType"], (bytes: Buffer) => number[]> = {
  "image/png": (bytes) => [bytes.readUInt32BE(16), bytes.readUInt32BE(20)],
  "image/gif": (bytes) => [bytes.readUInt16LE(6), bytes.readUInt16LE(8)],
  "image/jpeg"(bytes) {
    const startsFrame = (marker: number) => marker >> 4 === 0xc && ![0xc4, 0xc8, 0xcc].includes(marker);
    let at = 2;
    while (!startsFrame(bytes.readUInt8(at + 1))) at += 2 + bytes.readUInt16BE(at + 2);
    return [bytes.readUInt16BE(at + 5), bytes.readUInt16BE(at + 7)];
  },
  "image/webp"(bytes) {
    const variant = bytes.toString("latin1", 12, 16);
    if (variant === "VP8X") return [bytes.readUIntLE(24, 3) + 1, bytes.readUIntLE(27, 3) + 1];
    if (variant === "VP8L") return [0, 14].map((shift) => ((bytes.readUInt32LE(21) >> shift) & 0x3fff) + 1);
    return [bytes.readUInt16LE(26) & 0x3fff, bytes.readUInt16LE(28) & 0x3fff];
  },
};
