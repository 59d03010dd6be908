import { fileURLToPath } from "node:url";
import type { ContentBlock } from "@agentclientprotocol/sdk";
import { LegatoError } from "../core/errors.ts";
import type { Attachment } from "../workspace/attachments.ts";
import { decodeText } from "../workspace/encoding.ts";
import { imageOf, imageTypeOf, LARGEST_IMAGE_BYTES } from "../workspace/images.ts";
import type { Folder } from "./folder.ts";

/** A longer file is only named, and the model reads the part that it needs. */
const LARGEST_LINKED_TEXT_BYTES = 256 * 1024;

export interface Prompt {
  text: string;
  attachments: Attachment[];
}

/** Whatever is attached is also named in the text, at the place where the user put it. */
export function promptOf(blocks: ContentBlock[], folder: Folder): Prompt {
  const parts = blocks.map((block) => partOf(block, folder));
  const spaced = (text: string, next: string) =>
    /\S$/.test(text) && /^\S/.test(next) ? `${text} ${next}` : text + next;
  return {
    text: parts.map(({ text }) => text).reduce(spaced, ""),
    attachments: parts.flatMap(({ attachment }) => attachment ?? []),
  };
}

function partOf(block: ContentBlock, folder: Folder): { text: string; attachment?: Attachment } {
  switch (block.type) {
    case "text":
      return { text: block.text };
    case "image": {
      const name = block.uri?.startsWith("file:") ? nameOf(block.uri, folder) : "image";
      const bytes = Buffer.from(block.data, "base64");
      if (!imageTypeOf(bytes)) throw new LegatoError("usage", "An image must be a PNG, JPEG, GIF or WebP.");
      return { text: `[${name}]`, attachment: { name, bytes } };
    }
    case "resource": {
      const { resource } = block;
      const name = nameOf(resource.uri, folder);
      const content = "text" in resource ? { text: resource.text } : { bytes: Buffer.from(resource.blob, "base64") };
      return { text: `@${name}`, attachment: { name, ...content } };
    }
    case "resource_link": {
      const text = `@${nameOf(block.uri, folder)}`;
      const file = fileOf(block.uri);
      return file !== undefined && isWorthAttaching(file, folder) ? { text, attachment: file } : { text };
    }
    case "audio":
      throw new LegatoError("usage", "Legato does not take audio. Send text or an image.");
  }
}

/** A file's path, with any range of lines. It throws for a hidden file, even if the editor has sent its contents. */
function nameOf(uri: string, folder: Folder): string {
  const file = fileOf(uri);
  if (file === undefined) return uri;
  const name = folder.relative(file) ?? file;
  if (!folder.hides(file)) return name + new URL(uri).hash;
  const remedy = "Attach a copy without its secrets.";
  throw new LegatoError("usage", `${name} is hidden from the model, so it cannot be attached. ${remedy}`);
}

function fileOf(uri: string): string | undefined {
  if (!/^file:/i.test(uri)) return undefined;
  try {
    return fileURLToPath(uri);
  } catch {
    throw new LegatoError("usage", `${uri} does not name a file on this machine.`);
  }
}

function isWorthAttaching(file: string, folder: Folder): boolean {
  const bytes = folder.read(file, LARGEST_IMAGE_BYTES);
  if (!bytes) return false;
  return imageOf(bytes) !== undefined || (bytes.length <= LARGEST_LINKED_TEXT_BYTES && decodeText(bytes) !== undefined);
}
