import type { Redirect, Redirection } from "unbash";
import { mayStartWith, toArgument } from "./arguments.ts";
import { locate } from "./folders.ts";
import type { Report, Scope } from "./report.ts";
import type { CommandPart, Folders } from "./types.ts";

const NOT_A_FILE = /^\/dev\/(null|stdout|stderr|fd\/[12])$/;
const DISK = /^\/dev\/(sd|hd|vd|xvd|nvme|mmcblk|r?disk|mapper\/)/;

/** The text that a here-document or here-string gives as standard input, if the last input redirect is one. */
export function inputOf(redirects: readonly Redirection[], inherited: Scope["input"]): Scope["input"] {
  const last = redirects.findLast(
    ({ operator, descriptor }) =>
      operator.startsWith("<") && (!descriptor || ("value" in descriptor && descriptor.value === 0)),
  );
  if (!last) return inherited;
  if (last.type === "Redirect") return {};
  if (last.type === "HereString") {
    const word = last.target && toArgument(last.target);
    return { text: word?.text, exact: word?.value !== undefined };
  }
  const text = last.operator === "<<-" ? last.body.text.replace(/^\t+/gm, "") : last.body.text;
  return { text, exact: last.delimiter?.quoted === true || !/[$`\\]/.test(text) };
}

/** Records on a part the files that its redirects open. */
export function applyRedirects(part: CommandPart, redirects: readonly Redirection[], folders: Folders, report: Report) {
  for (const redirect of redirects) {
    if (redirect.type !== "Redirect" || !redirect.target) continue;
    const { operator, target: word } = redirect;
    const target = toArgument(word);
    const isPipe = word.parts?.length === 1 && word.parts[0]?.type === "ProcessSubstitution";
    const isDescriptor = operator.endsWith("&") && /^(\d+-?|-)$/.test(target.value ?? "");
    if (crossesStreams(redirect, isDescriptor)) {
      part.readOnly = part.programReadOnly = part.safeToRetry = false;
      report.note(part, "points its output at another descriptor, which may be a file");
    }
    if (isPipe || isDescriptor || NOT_A_FILE.test(target.value ?? "")) continue;

    const paths = locate(target.value, folders);
    const socket = /^\/dev\/(tcp|udp)\//.test(target.prefix);
    const reading = operator === "<" || operator === "<&";
    if (operator.startsWith("<") && !socket) part.reads.push(...paths.filter((path) => path !== undefined));
    if (!reading && !socket) part.writes.push(...paths);
    if (socket || (reading && (mayStartWith(target, "/dev/tcp/") || mayStartWith(target, "/dev/udp/")))) {
      part.programReadOnly = false;
      part.usesNetwork ||= socket;
      if (!socket) report.note(part, "reads from a computed path, which may be a socket");
    } else if (reading) continue;

    part.readOnly = false;
    part.safeToRetry = false;
    if (!reading && DISK.test(target.prefix)) part.destroys = true;
  }
}

/** Once standard output is a file opened for reading, `> /dev/stdout` opens that file again for writing. */
function crossesStreams({ operator, descriptor, target }: Redirect, isDescriptor: boolean): boolean {
  if (operator === ">&") return isDescriptor && !/^[12-]$/.test(target?.value ?? "");
  return operator.startsWith("<") && descriptor?.type === "FileDescriptor" && [1, 2].includes(descriptor.value);
}
