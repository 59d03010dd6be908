import { fold } from "../core/paths.ts";
import { oneLine } from "../core/text.ts";
import { pathProblems } from "../core/wording/files.ts";

const maxNameLength = 255;
const maxPathLength = 4000;
const windowsDevice = /^(con|prn|aux|nul|conin\$|conout\$|(com|lpt)[1-9¹²³]) *(\.|$)/i;

export function isGitName(name: string): boolean {
  return fold(name) === ".git";
}

export function tempPrefix(owner: string): string {
  return `.legato-${owner}-`;
}

export function tempName(owner: string, label: string, index: number): string {
  return `${tempPrefix(owner)}${label}-${index}.tmp`;
}

export function isTempName(name: string): boolean {
  return /^\.legato-.+-\d+\.tmp$/i.test(name);
}

export function splitNames(path: string, platform: NodeJS.Platform): string[] {
  return path.split(platform === "win32" ? /[\\/]/ : "/").filter((name) => name !== "" && name !== ".");
}

/**
 * The entry that is `name` in another Unicode form, such as an é that macOS stored as an e and an accent. Nobody can see
 * the difference, so it is the one that is meant. `list` is called only for a name that has other forms.
 */
export function otherFormOf(name: string, list: () => string[]): string | undefined {
  const composed = name.normalize("NFC");
  if (name === composed && name === name.normalize("NFD")) return undefined;
  const forms = list().filter((other) => other.normalize("NFC") === composed);
  return forms.sort()[0];
}

/** What is wrong with a path as written, whatever is on disk. */
export function problemWithPath(path: string, platform: NodeJS.Platform): string | undefined {
  if (path.trim() === "") return pathProblems.empty;
  if (path.length > maxPathLength) return pathProblems.tooLong(oneLine(path, 60));
  if (/[\p{Cc}\p{Cs}]/u.test(path)) return pathProblems.controlCharacter(path);
  if (/^~([\\/]|$)/.test(path)) return pathProblems.home(path);
  if (platform === "win32") {
    return /^[a-z]:(?![\\/])/i.test(path) ? pathProblems.driveRelative(path) : undefined;
  }
  return /^([a-z]:[\\/]|\\\\)/i.test(path) ? pathProblems.windowsStyle(path) : undefined;
}

export function problemWithName(name: string, platform: NodeJS.Platform): string | undefined {
  const length = platform === "win32" || platform === "darwin" ? name.length : Buffer.byteLength(name);
  if (length > maxNameLength) return pathProblems.tooLong(oneLine(name, 60));
  if (platform !== "win32" || name === "..") return undefined;
  // The colon would open an alternate data stream.
  if (/[<>:"|?*]/.test(name)) return pathProblems.forbiddenCharacter(name);
  if (windowsDevice.test(name)) return pathProblems.reservedName(name);
  return /[. ]$/.test(name) ? pathProblems.trailingDot(name) : undefined;
}
