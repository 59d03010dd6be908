import { commandWords } from "../../core/wording/commands.ts";

/** How programs report that they could not rename or link across mounts. */
export const crossDeviceSigns = /\bEXDEV\b|cross-device link|hardlink different from source/i;
const offline =
  /EAI_AGAIN|ENETUNREACH|ENOTFOUND|Could(n't| not) resolve host|failure in name resolution|Network is unreachable/i;
const ownLoopback =
  /(localhost|127\.0\.0\.1|::1)\b.*(refused|Couldn't connect|Could not connect)|ECONNREFUSED|Connection refused/i;
const readOnly = /EROFS|Read-only file system/;
const needsTheMachine =
  /no new privileges|^sudo: |docker\.sock|Docker daemon|gpg failed to sign|Could not resolve hostname|cannot open display|connect to bus/im;

/** A path outside a server's grant looks missing to it. */
export const beyondGrant = (error: string): boolean =>
  [readOnly, offline, /ENOENT|No such file/i].some((signs) => signs.test(error));

/** Where a confined command's errors suggest that the sandbox was the cause, and the way on. */
export function hintsFor(errors: string, { listsHosts }: { listsHosts: boolean }): string[] {
  return [
    !listsHosts && offline.test(errors) && commandWords.noNetwork,
    ownLoopback.test(errors) && commandWords.ownLoopback,
    readOnly.test(errors) && commandWords.readOnly,
    crossDeviceSigns.test(errors) && commandWords.crossDevice,
    needsTheMachine.test(errors) && commandWords.needsTheMachine,
  ].filter((hint) => typeof hint === "string");
}
