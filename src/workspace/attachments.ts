import { realpathSync } from "node:fs";
import { digest } from "../core/digest.ts";
import { LegatoError, ToolError } from "../core/errors.ts";
import type { ImagePart } from "../core/model.ts";
import type { SeenFile } from "../core/tool.ts";
import { callWords } from "../core/wording/calls.ts";
import type { Blobs, Workspace } from "../core/workspace.ts";
import { codeOf } from "../system/errors.ts";
import { withHiddenCopies } from "./hidden-copies.ts";
import { imageOf, imageTypeOf, LARGEST_IMAGE_BYTES } from "./images.ts";
import { plainText, readInputFile } from "./input-files.ts";

/** The path of a text file or an image, or content that the host already has. */
export type Attachment = string | { name: string; text: string } | { name: string; bytes: Uint8Array };

/** Reads attachments whole. One that is a file of the workspace counts as read by the model, unless policy `hides` it. */
export function readAttachments(
  given: Attachment[],
  workspace: Workspace | undefined,
  hides?: (path: string) => boolean,
) {
  const saw: SeenFile[] = [];
  const blobs: Blobs = new Map();
  const attachments = given.flatMap((attachment): (string | ImagePart)[] => {
    if (typeof attachment !== "string" && "text" in attachment)
      return [callWords.attachment(attachment.name, attachment.text)];
    const { name, bytes } =
      typeof attachment === "string" ? { name: attachment, bytes: readInputFile(attachment) } : attachment;
    const path = workspace && typeof attachment === "string" ? pathWithin(workspace, attachment) : undefined;
    if (path && hides && withHiddenCopies(workspace, hides)(path)) {
      const remedy = "Attach a copy without its secrets, or change the policy that hides it.";
      throw new LegatoError("usage", `${name} is hidden from the model, so it cannot be attached. ${remedy}`);
    }
    const image = imageOf(bytes);
    if (image) return [callWords.image(name), image];
    if (imageTypeOf(bytes))
      throw new LegatoError(
        "usage",
        `${name} is over the limit of ${LARGEST_IMAGE_BYTES / 1e6} MB for an image. Scale it down.`,
      );
    const text = plainText(bytes, name);
    if (path) {
      const hash = digest(bytes);
      saw.push({ path, hash, extent: "all" });
      blobs.set(hash, bytes);
    }
    return [callWords.attachment(path ?? name, text)];
  });
  return { attachments, saw, blobs };
}

function pathWithin(workspace: Workspace, file: string): string | undefined {
  try {
    return workspace.resolve(realpathSync(file), "read");
  } catch (error) {
    if (error instanceof ToolError || codeOf(error)) return undefined;
    throw error;
  }
}
