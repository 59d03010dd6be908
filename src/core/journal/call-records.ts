import type { Exit } from "../ending.ts";
import type { HookAnswer, HookPoint } from "../hook.ts";
import type { JsonObject } from "../json.ts";
import type { JsonView } from "../json-view.ts";
import type { ImagePart } from "../model.ts";
import type { Circumstances, Offer, Verdict } from "../policy.ts";
import type { ApproverRole } from "../roles.ts";
import type { ShareChange } from "../store.ts";
import type { TargetOrigin } from "../targets.ts";
import type { Todo } from "../todos.ts";
import type { Effect, Outcome, Principal, Risk, SeenFile } from "../tool.ts";
import type { Entry, FileChange, PathAccess } from "../workspace.ts";
import type { Charge } from "./spending.ts";

/** Who made a call: our own model loop, an agent outside Legato, or a hook. */
export type Origin = "model" | "agent" | "hook";

/** What an outside call says of its maker. */
export interface Maker {
  /** The agent's name for itself, such as `claude-code`. Nothing vouches for it. */
  agent?: string;
  /** It came through the MCP gateway, which records whether its result was delivered. */
  via?: "mcp";
  /** The agent runs it, unconfined by Legato, which only judges it and takes snapshots. */
  hosted?: boolean;
}

/** The parsed arguments as the journal holds them, where they differ from those that were written. */
export interface StoredParse extends JsonView {
  /** A hash of the written arguments. An approver's edit changes it. */
  of: string;
  /** The paths in them that policy redacts. */
  redacts?: string[];
}

/** One person's request for one exact rollback, which is their yes to whatever a rule asks about it. */
export interface Consent {
  previewId: string;
  by: string;
  mayApprove: boolean;
  roles?: string[];
  via?: string;
  at: number;
}

/** What a sub-agent and all below it came to. Its file changes are its task's `changes`. */
export interface ChildReport extends Charge {
  session: string;
  /** How many calls of each tool started, for quotas. */
  started: Record<string, number>;
  /** Some of its calls are of tools that have an `undo`. */
  hasUndo?: boolean;
  /** It ran a command on no overlay, so it may have changed more than its task's `changes`. */
  ranDirectly?: boolean;
  /** Its calls that nothing can undo, as `c2 send_mail`. */
  irreversible?: string[];
  /** The hashes of its requests whose outcome nobody knows. */
  unknown?: string[];
}

/** The records of the executor: calls, their approvals, and undoing them. */
export interface CallRecords {
  /** A call from outside the model loop. The model's own calls arrive as `call.received`. */
  "call.submitted": {
    facts: Maker & {
      call: string;
      tool: string;
      /** Absent if there was no such tool. */
      version?: string;
      hasUndo?: boolean;
      origin: Exclude<Origin, "model">;
      /** The call on whose behalf it is made. */
      parent?: string;
      /** The id of the project's check or formatter that it runs. Such a call belongs to the run that is going. */
      check?: string;
      principal: Principal;
      /** The mode that policy judges it in. */
      mode: string;
      hasContext?: boolean;
      /** The names of the secrets that came with it. */
      secrets?: string[];
    };
    content: { args: JsonObject; key?: string };
  };
  "call.decided": {
    facts: {
      call: string;
      tool: string;
      version: string;
      risk: Risk;
      paths: string[];
      /** What the call does to each of those paths. */
      access: PathAccess[];
      /** Effects that only its plan shows, such as on what lies inside a folder. */
      planned?: Effect[];
      decision: "allow" | "deny";
      /** Its hosts and commands are not stored, since policy redacts its arguments. */
      withheld?: boolean;
      /** Policy's own verdict was to ask. */
      asks?: boolean;
      /** Policy was only being tried out. This was its verdict, and the call went ahead whatever it was. */
      observed?: Verdict["decision"];
      /** Policy asked, and the agent that runs the call put the question to its own user. */
      delegated?: boolean;
      streams?: boolean;
      /** For each of its targets, the least trusted origin of a value. The values are in the content. */
      origins?: Record<string, TargetOrigin>;
      /** Absent for the call as a whole. */
      phase?: "early" | "changes";
      rule: string;
      /** The people who said yes, if the rule asked. */
      by: string[];
      /** A hash of the exact arguments and file changes that were judged. */
      subject: string;
    };
    /** The rest of what policy judged by, if there was more: the commands and hosts that it `reaches`, and so on. */
    content?: Circumstances & { reaches?: Effect[]; parsed?: StoredParse };
  };
  "approval.requested": {
    facts: {
      call: string;
      /** `changes`: the question is about what a command changed on its overlay. */
      phase: "call" | "changes";
      tool: string;
      risk: Risk;
      rule: string;
      subject: string;
      /** How many questions the call asked before this one. Absent for its first. */
      earlier?: number;
      approvers: number;
      approverRoles?: ApproverRole[];
      /** Those whose call it is, if a rule keeps them from approving it. */
      barred?: string[];
      /** Arguments that must not be stored, and so cannot be given with a later answer. */
      redacts: string[];
      requestedAt: number;
      expiresAt?: number;
    };
    content: {
      args: JsonObject;
      parsed?: StoredParse;
      effects: Effect[];
      planned?: Effect[];
      circumstances?: Circumstances;
      preview: string;
      reason: string;
      findings: string[];
      offer?: Offer;
    };
  };
  /** The record's actor is who answered. */
  "approval.answered": {
    facts: {
      call: string;
      subject: string;
      decision: "allow" | "deny";
      scope: "once" | "session" | "always";
      /** The no is the requester's, who no longer wants the call. */
      withdrawn?: boolean;
      /** Those of the answerer's roles that the question asks for. */
      roles?: string[];
      /** Who vouches for the answerer. */
      via?: string;
    };
    content: { note?: string; args?: JsonObject; prefix?: string };
  };
  /** The record's actor is who changed the sharing. It may have held for some time before the journal could be told. */
  "session.shared": { facts: Pick<ShareChange, "number" | "user" | "access" | "via"> };
  /** All records before it are copies of those of `from`, up to the one numbered `through`. */
  "session.forked": { facts: { from: string; through: number } };
  /** `session` made the grant. The record stands elsewhere if that one could not take it. */
  "grant.revoked": { facts: { grant: string; session?: string; via?: string } };
  "call.started": {
    facts: {
      call: string;
      tool: string;
      version: string;
      /** For a file tool: what it is about to do, and where the new contents wait. */
      plan?: { changes: FileChange[]; temps: string[]; saw: SeenFile[]; onLayer?: boolean };
      /** For any other tool that declares paths: how they stood. */
      snapshot?: { paths: string[]; entries: [string, Entry][] };
      /** It can change nothing but an overlay, so it is safe to run again. */
      contained?: boolean;
      /** The session of the sub-agent that it runs. */
      child?: string;
      /** The running totals that it was added to. */
      tallies?: string[];
    };
  };
  /** After a crash, no change of its to files stands. It has no outcome yet, and may start again. */
  "call.reverted": { facts: { call: string } };
  /** A command has finished on its overlay. The workspace is still untouched. */
  "call.staged": {
    facts: { call: string; changes: FileChange[]; durationMs?: number };
    content: Exit & { output: string; summary?: string; informative?: boolean; sideEffects?: Effect[] };
  };
  "call.settled": {
    facts: Exit & {
      call: string;
      /** For `redo` and `continue_call`, the tool that really ran. */
      tool: string;
      outcome: Outcome;
      /** The earlier call that this one redid or continued. */
      of?: string;
      risk?: Risk;
      /** The model must see this result before the run can end. */
      blocks?: boolean;
      instructs?: boolean;
      /** The tool said that this success is news. */
      informative?: boolean;
      /** It needed approval and nobody could be asked. */
      unattended?: boolean;
      /** A catalogue withheld its tool, so policy was not asked. */
      withheld?: boolean;
      /** Hashes of the request, and of the request with its result. */
      request?: string;
      fingerprint?: string;
      /** Characters of an unfinished body that were kept. */
      kept?: number;
      /** It was refused while it was still arriving. */
      early?: boolean;
      /** How much of the observation is the call's output, if Legato's remarks follow that. */
      outputChars?: number;
      /** Changes that the intent did not already list. */
      changes?: FileChange[];
      /** Its agent reported no success, so those changes may be someone else's. */
      unattributed?: boolean;
      saw?: SeenFile[];
      child?: ChildReport;
      /** The blob that holds the result for an MCP client, if the output does not say all of it. */
      mcp?: string;
      /** The blob that holds the whole output, if the observation is less than that. */
      artifact?: string;
      /** The output is the JSON text of a value, or is empty for none. */
      isJson?: boolean;
      durationMs?: number;
      /** Estimates of what the model wrote for the call, and of the observation that it is sent. */
      tokens?: { written: number; returned: number };
      /** Those tokens at the round's rates, in dollars. It is a share of what rounds cost, and is not added to it. */
      cost?: number;
    };
    content: {
      target: string;
      observation: string;
      summary?: string;
      sideEffects?: Effect[];
      images?: ImagePart[];
      todos?: Todo[];
      /** The whole fields of a result that is stored as text. */
      fields?: string[];
    };
  };
  "hook.ran": {
    facts: {
      on: HookPoint;
      call?: string;
      /** Before a call: the hash of the request that it saw. */
      request?: string;
      /** At the end of a run: the number of its rounds, and its status. */
      ending?: string;
      /** It refused that ending. `ends`: the run may not be reopened any more. */
      effect?: "reopens" | "ends";
    };
    /** `text` is what the model is told of it, and `message` what people are. */
    content: HookAnswer & { hook: string; failure?: string; text?: string; message?: string };
  };
  /** Its result has been sent to the MCP client, so the same request is from now on a new call. */
  "call.delivered": { facts: { call: string } };
  "call.resolved": {
    facts: { call: string; applied: boolean };
    content: { note: string };
  };
  "undo.started": {
    facts: {
      undo: number;
      calls: string[];
      /** Calls in range that cannot be undone. */
      left: string[];
      /** Calls whose file changes it puts back, whether or not the rest of their effect can be undone. */
      restores: string[];
      /** Paths that it leaves alone because they cannot be read or saved. */
      unreachable?: string[];
      changes: FileChange[];
      /** Set when a stray closing tag in this round asked for it, rather than a user. */
      round?: number;
      /** The earlier undo that this one takes back. */
      reverts?: number;
      /** Whom it is judged for, and who has said yes to it. Absent if the loop started it. */
      request?: { principal: Principal; consents: Consent[] };
    };
  };
  /** A stop or a rule kept these calls from being undone. */
  "undo.refused": { facts: { calls: string[]; rules: string[]; consent?: Consent }; content: { reason: string } };
  /** A custom tool's own `undo`, before and after it runs. */
  "call.undoing": { facts: { call: string; rule?: string } };
  "call.undone": { facts: { call: string; undone: boolean }; content?: { problem: string } };
  "undo.ended": { facts: { undo: number; applied: boolean; calls: string[]; incomplete?: boolean } };
  /** The user applies some or all of what dry runs staged. */
  "review.started": {
    facts: { changes: FileChange[]; accepted: string[]; rejected: string[]; unreachable?: string[] };
  };
  "review.ended": { facts: Record<string, never> };
}
