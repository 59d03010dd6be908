import fs from "node:fs";
import { createRequire } from "node:module";

/** What decides access to a file or folder besides its nine permission bits, and what else is attached to it. */
export interface Attributes {
  uid: number;
  gid: number;
  /** Setuid, setgid and sticky. */
  specialBits: number;
  extended: ExtendedAttributes;
}

/** Values in base64, by name. Linux keeps ACLs here. */
export type ExtendedAttributes = Record<string, string>;

export const ACL = "system.posix_acl_access";
export const DEFAULT_ACL = "system.posix_acl_default";
export const SETGID = 0o2000;
export const STICKY = 0o1000;
const SETUID = 0o4000;

/** Overlayfs's bookkeeping, and what vouches for the old contents, which Linux too drops on a write. */
const NOT_CARRIED = /^((user|trusted)\.overlay\.|security\.(ima|evm|capability)$)/;
/** Others, such as those that macOS adds, may be the system's alone to set. */
const ESSENTIAL = /^(system\.|user\.|security\.selinux$)/;

const xattr = () => createRequire(import.meta.url)("@napi-rs/xattr") as typeof import("@napi-rs/xattr");

/** The library's errors carry no code. */
function succeeds(action: () => void): boolean {
  try {
    action();
    return true;
  } catch {
    return false;
  }
}

/** Extended attributes come from a native library, which is loaded on first use and has no binary for some machines. */
export function extendedAttributeReader() {
  let hasLibrary: boolean | undefined;
  const isAvailable = () => (hasLibrary ??= process.platform !== "win32" && succeeds(xattr));
  let library: ReturnType<typeof xattr> | undefined;
  return {
    isAvailable,
    /** Does not follow symlinks, and finds nothing on a volume without extended attributes. */
    read(path: string): ExtendedAttributes {
      if (!isAvailable()) return {};
      library ??= xattr();
      const { listAttributesSync, getAttributeSync } = library;
      const found: ExtendedAttributes = {};
      succeeds(() => {
        for (const name of listAttributesSync(path).sort()) {
          const value = !NOT_CARRIED.test(name) && getAttributeSync(path, name);
          if (value) found[name] = value.toString("base64");
        }
      });
      return found;
    },
  };
}

/**
 * Gives a file or folder these attributes and this mode. False if this user may not set them all: it then takes away
 * the permissions that would otherwise go to someone new.
 */
export function setAttributes(path: string, wanted: Attributes, mode: number, present: ExtendedAttributes): boolean {
  const keptOwner = succeeds(() => fs.lchownSync(path, wanted.uid, wanted.gid));
  const keptGroup = keptOwner || succeeds(() => fs.lchownSync(path, -1, wanted.gid));
  // These may have come from the folder's default ACL.
  const inherited = [ACL, DEFAULT_ACL].filter((name) => name in present && !(name in wanted.extended));
  const lost = inherited.filter((name) => !succeeds(() => xattr().removeAttributeSync(path, name)));
  // In reverse, so that `user.` comes before an ACL can make the file read-only.
  for (const [name, value] of Object.entries(wanted.extended).reverse()) {
    const isSet =
      present[name] === value || succeeds(() => xattr().setAttributeSync(path, name, Buffer.from(value, "base64")));
    if (!isSet && ESSENTIAL.test(name)) lost.push(name);
  }

  let bits = mode | wanted.specialBits;
  if (!keptOwner) bits &= ~SETUID;
  // The new group gets what everyone had.
  if (!keptGroup) bits &= (~SETGID & ~0o070) | ((mode & 0o007) << 3);
  if (lost.some((name) => name.startsWith("system."))) bits &= ~0o077;
  // Volumes without modes refuse this.
  succeeds(() => fs.chmodSync(path, bits));
  return keptOwner && lost.length === 0;
}

const ACL_TAGS = { owner: 0x01, group: 0x04, mask: 0x10, other: 0x20 };

/** The permission bits of an ACL. Linux stores a version in 4 bytes, then a tag, permissions and an id in every 8. */
export function modeOfAcl(base64: string): number {
  const acl = Buffer.from(base64, "base64");
  const byTag = new Map<number, number>();
  for (let at = 4; at + 8 <= acl.length; at += 8) byTag.set(acl.readUInt16LE(at), acl.readUInt16LE(at + 2));
  const group = byTag.get(ACL_TAGS.mask) ?? byTag.get(ACL_TAGS.group) ?? 0;
  return ((byTag.get(ACL_TAGS.owner) ?? 0) << 6) | (group << 3) | (byTag.get(ACL_TAGS.other) ?? 0);
}

export const encodeAttributes = (attributes: Attributes): Uint8Array => Buffer.from(JSON.stringify(attributes));
export const decodeAttributes = (bytes: Uint8Array): Attributes => JSON.parse(Buffer.from(bytes).toString());
