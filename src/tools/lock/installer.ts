import type { Environment } from "../../core/environment.ts";
import type { ServerPolicy } from "../../workspace/sandbox/server/grant.ts";
import type { ToolSource } from "../define-tool.ts";
import type { HttpServer } from "../mcp/servers.ts";
import type { McpToolSettings } from "../mcp/tool-settings.ts";
import type { RegistrySetting } from "../mcp-registry/client.ts";
import type { PackOptions } from "../packs/load.ts";
import type { Grant, LockEntry } from "./entry.ts";

/** What every installer is made with. */
export interface InstallerOptions {
  /** The folder that holds the lock. */
  root: string;
  env: Environment;
  /** Where npm's settings and their variables are looked up, if not in `env`. No tool is given these. */
  npmEnv?: Environment;
  /** The registry that the user named for this fetch. */
  registry?: string;
  /** The default registry, and the only one that is sent a token. */
  registrySetting?: RegistrySetting;
  /** Takes a server's hosted form even if it has a package. */
  remote?: boolean;
  /** The user's own word on a server's tools. */
  mcpTools?: Record<string, McpToolSettings>;
  startTimeoutMs?: number;
  /** No run goes on without these tools, so what fails to start is tried again by the next. */
  required?: boolean;
  pack?: PackOptions;
  /** What stays hidden and protected in the folders of a confined server. */
  policy?(): ServerPolicy;
  /** The command that reviews and accepts a change, for the line that says why an entry is held. */
  acceptCommand?: string;
}

/** A setting or a secret that a release asks for. Its text is the publisher's, and is only ever shown as data. */
export interface Input {
  name: string;
  description?: string;
  secret: boolean;
  required: boolean;
  default?: string;
  choices?: string[];
  format?: "string" | "number" | "boolean" | "filepath";
  repeated?: boolean;
}

/** One version of something that gives tools. It has been downloaded, and none of its code has run. */
export interface Release<Pin = unknown> extends Pick<LockEntry<Pin>, "origin" | "version" | "integrity" | "pin"> {
  /** The short name that its tools get, unless the user chooses another. */
  name: string;
  description?: string;
  inputs: Input[];
  /** What it cannot work without, such as the host of a remote server. The user is shown it as part of the grant. */
  needs: Partial<Grant>;
  /** What the user should know before accepting it, such as operations that were left out. */
  notes: string[];
}

/** One line of a review. Its label is one short word. */
export type Row = [label: string, text: string];

/** Finds, pins and opens one kind of lock entry. Whatever fails throws a `LegatoError` of one line. */
export interface Installer<Pin = unknown> {
  /** Downloads `origin` at `version`, or at its latest. With `previous`, it looks where that entry came from. */
  fetch(
    wanted: { origin: string; version?: string; previous?: LockEntry<Pin> },
    signal: AbortSignal,
  ): Promise<Release<Pin>>;
  /** What `fetch` would now give, if that differs from the entry. Downloads no more than it must. */
  newer(entry: LockEntry<Pin>, signal: AbortSignal): Promise<{ version: string; note?: string } | undefined>;
  /** What the pin would download, run or reach, in a few lines for whoever is to accept it. Reads only the entry. */
  describe?(entry: LockEntry<Pin>): Row[];
  /** Names the files or packages in which two pins differ. Reads only the entries. */
  codeChanges?(before: LockEntry<Pin>, after: LockEntry<Pin>): string[];
  /** The remote MCP server that `open` would connect to, if it is one. The user may have to sign in to it. */
  remote?(entry: LockEntry<Pin>, secrets: Record<string, string>): HttpServer | undefined;
  /** Whether it runs on this machine, where only the sandbox can hold it to its grant. By default it does not. */
  needsSandbox?(pin: Pin): boolean;
  /** What it cannot work without once its settings are known, beyond the release's own `needs`. */
  needs?(pin: Pin, settings: LockEntry["settings"]): Partial<Grant>;
  /**
   * Starts nothing until it is listed. It then downloads what this machine lacks, and checks the entry's integrity
   * before any code loads. If that fails it lists no tools, and says why in `problems` and `missing`.
   */
  open(entry: LockEntry<Pin>, secrets: Record<string, string>): ToolSource;
}
