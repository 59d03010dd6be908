import { isAbsolute, posix } from "node:path";
import { ancestorsOf, isOutside, parentOf } from "../core/paths.ts";
import type { Confinement, PolicyQuestion } from "../core/policy.ts";
import type { Risk } from "../core/tool.ts";
import type { Protection } from "../core/workspace.ts";
import type { CommandAnalysis, CommandPart } from "./commands/index.ts";
import { type Destination, parseDestination } from "./hosts.ts";

/** A question, less what has to be fetched. */
export type Call = Omit<PolicyQuestion, "grants" | "total">;

export interface PathSubject {
  kind: "path";
  risk: "read" | "write";
  access: "read" | "write" | "delete";
  path: string;
  /** It may be a folder whose contents change without being listed. */
  deep?: boolean;
  /** A command names it, and it may lie outside the workspace. */
  outside?: boolean;
  /** One of Legato's own tools reads it outside the workspace, and `path` is its real, absolute one. */
  located?: boolean;
  /** The shell computes it, and no overlay will show what it was. */
  anywhere?: boolean;
  protection?: Protection;
  parent?: CommandSubject;
}

export interface CommandSubject {
  kind: "command";
  risk: "execute";
  part: CommandPart;
  /** The part that it was found behind, as a script is behind `npm test`. */
  parent?: CommandSubject;
}

/** One thing that a call does, which is judged by itself. `call` stands for whatever its effects do not account for. */
export type Subject =
  | PathSubject
  | CommandSubject
  | { kind: "host"; risk: "network"; destination: Destination; parent?: undefined }
  | { kind: "call"; risk: Risk; parent?: undefined };

/** Their plans list everything inside a folder that they touch. */
const LISTING_TOOLS = /^((write|append|edit|touch|copy|move|delete)_file|make_dir)$/;

export function commandsOf({ phase, effects, args }: Call): string[] {
  if (phase === "changes") return typeof args.command === "string" ? [args.command] : [];
  return effects.flatMap((effect) => (effect.kind === "command" ? effect.command : []));
}

/** Whether a command's file changes will be judged before they reach the workspace. */
export function isOnOverlay(call: Call, confinement: Confinement | undefined): boolean {
  return confinement?.confined === true && confinement.overlay && !isDirect(call);
}

export function isDirect({ effects }: Call): boolean {
  return effects.some((effect) => effect.kind === "command" && effect.direct);
}

export function isUnconfined({ effects }: Pick<Call, "effects">): boolean {
  return effects.some((effect) => effect.kind === "command" && effect.unconfined);
}

/** The paths that a command asks to read although the sandbox keeps them from it. */
export function requestedReads({ effects }: Pick<Call, "effects">): string[] {
  return effects.flatMap((effect) => (effect.kind === "command" && effect.reads) || []);
}

export function subjectsOf(call: Call, analyses: CommandAnalysis[], onOverlay: boolean): Subject[] {
  const subjects = effectSubjects(call);
  if (call.phase === "changes") return subjects;
  subjects.push(...analyses.flatMap((analysis) => commandSubjects(analysis, onOverlay)));
  const isAccountedFor = subjects.some(({ risk }) => risk === call.risk);
  return isAccountedFor ? subjects : [{ kind: "call", risk: call.risk }, ...subjects];
}

function effectSubjects({ phase, tool, effects, hosted }: Call): Subject[] {
  const lists = phase === "changes" || LISTING_TOOLS.test(tool);
  // A folder that is made on the way to a file is judged with that file.
  const written = effects.flatMap((effect) => (lists && effect.kind === "write" ? effect.path : []));
  // Files in one folder have the same folders above them, and there may be tens of thousands.
  const onePerFolder = new Map(written.map((path) => [parentOf(path), path]));
  const onTheWay = new Set([...onePerFolder.values()].flatMap(ancestorsOf));
  return effects.flatMap((effect): Subject | Subject[] => {
    if (effect.kind === "command") {
      return (effect.reads ?? []).map((path) => {
        return { kind: "path", risk: "read", access: "read", path, outside: posix.isAbsolute(path) };
      });
    }
    if (effect.kind === "network") return { kind: "host", risk: "network", destination: parseDestination(effect.host) };
    const { kind: access, path, protection } = effect;
    if (access === "read" && isAbsolute(path) && !hosted)
      return { kind: "path", risk: "read", access, path, outside: true, located: true };
    if (access === "read") return { kind: "path", risk: "read", access, path, outside: isOutside(path) };
    if (access === "write" && onTheWay.has(path) && !protection) return [];
    return { kind: "path", risk: "write", access, path, deep: !lists, protection, outside: isOutside(path) };
  });
}

export function commandSubjects({ parts }: CommandAnalysis, onOverlay: boolean): Subject[] {
  const commands = new Map(
    parts.map((part): [CommandPart, CommandSubject] => [part, { kind: "command", risk: "execute", part }]),
  );
  return [...commands.values()].flatMap((command) => {
    const { from, reads, writes } = command.part;
    command.parent = from && commands.get(from);
    const named = (access: "read" | "write", written: string | undefined, parent?: CommandSubject): PathSubject => {
      const common = { kind: "path", risk: access, access, parent } as const;
      if (written === undefined) return { ...common, path: "", outside: true, anywhere: !onOverlay };
      const path = posix.normalize(written).replace(/(?<=.)\/$/, "");
      return { ...common, path, outside: /^([/~]|\.\.(\/|$))/.test(path) };
    };
    // Allowing a command allows what it reads, but not where its output is sent.
    return [
      command,
      ...reads.map((path) => named("read", path, command)),
      ...writes.map((path) => named("write", path, command.parent)),
    ];
  });
}

/** The subject and whatever it was found behind: allowing any of these allows it. */
export function lineageOf(subject: Subject): Subject[] {
  return subject.parent ? [subject, ...lineageOf(subject.parent)] : [subject];
}
