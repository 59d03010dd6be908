import { hash } from "node:crypto";
import { digest } from "../../core/digest.ts";
import { canonicalJson } from "../../core/json.ts";
import type { LockedTool } from "../packs/lock.ts";

/** All that some tools may touch. Folders start from the project's root, or from `~`. */
export interface Grant {
  read: string[];
  write: string[];
  hosts: string[];
  /** Names alone: no secret's value is ever in the lock. */
  secrets: string[];
  /** Never in the lock. It is set as an entry is opened, where there is no sandbox and this user agreed to go without. */
  unconfined?: true;
}

export const RIGHTS = ["read", "write", "hosts", "secrets"] as const;

/** What `legato.lock` holds of one pack, registry server or OpenAPI document. It has no path of any one machine. */
export interface LockEntry<Pin = unknown> {
  kind: "pack" | "registry" | "openapi";
  /** Unique in the lock. The names of a server's or an API's tools start with it. */
  name: string;
  /** A pack's specifier, a server's name in its registry, or a document's path or URL. */
  origin: string;
  version: string;
  /** Of all its code, or of the document, in the form `sha256-<base64>`. */
  integrity: string;
  /** What its installer needs to get the same bytes on another machine, and to start them. */
  pin: Pin;
  grant: Grant;
  settings: Record<string, string | string[]>;
  tools: LockedTool[];
  instructions?: string;
}

export const ENTRY_NAME = /^[A-Za-z][\w-]{0,31}$/;
export const ENTRY_NAME_RULE = "up to 32 letters, digits, _ and -, starting with a letter";

/** Equal for two entries only if they are the same in every field. */
export function digestOf(entry: LockEntry | undefined): string {
  return digest(canonicalJson(entry ?? null));
}

/** A hash in the form that the lock holds. */
export function integrityOf(data: string | Uint8Array): string {
  return `sha256-${hash("sha256", data, "base64")}`;
}
