import type { Json } from "../json.ts";
import type { ToolResult } from "../tool.ts";
import type { FileChange } from "../workspace.ts";

/** `of` is the identity of the call's session, since a deleted session's id can be used again. */
interface OfJob {
  call: string;
  of: string;
}

/** The first of these is in the call's session. The others are in the job's own log, which `job-log.ts` keeps. */
export interface JobRecords {
  /** The call has no outcome until its job ends. It then gets a `call.settled` like any other. */
  "job.started": {
    facts: {
      call: string;
      tool: string;
      /** The hash of its request. */
      request?: string;
      deadline: number;
      /** Absent if the tool does not poll. */
      pollAt?: number;
      /** What starting it changed in the workspace. */
      changes?: FileChange[];
    };
    content: { handle: Json; message?: string };
  };
  "job.callback": { facts: OfJob & { digest: string }; content: { body: string } };
  /** The record's actor is who wants it stopped. */
  "job.cancelling": { facts: OfJob };
  /** It had not ended. `seen` counts the callbacks by then, and `failures` the checks in a row that could not tell. */
  "job.checked": {
    facts: OfJob & { seen: number; failures: number; nextAt?: number };
    content: { message?: string; problem?: string };
  };
  /** One that says `unknown` may be followed by one that knows. */
  "job.ended": {
    facts: OfJob & { seen: number; outcome: "ok" | "failed" | "unknown"; cancelled?: boolean };
    content: Pick<ToolResult, "summary" | "images" | "mcp"> & { output: string; isJson?: boolean };
  };
}
