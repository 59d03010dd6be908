import { hash } from "node:crypto";

/** SHA-256 in hex: the name of a piece of content everywhere in Legato. */
export function digest(data: string | Uint8Array): string {
  return hash("sha256", data);
}
