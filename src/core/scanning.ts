import type { JsonObject } from "./json.ts";

/** How much of a call came, and whether it could be read. */
export type Arrival = "whole" | "partial" | "malformed";

export type NearMissPlace = "fence" | "quote" | "indented" | "mid-line" | "reasoning" | "misspelt";

export type ScanEvent =
  /** Every character that was read comes back once, in order, so history can be split exactly at a call's end. */
  | { type: "raw"; text: string }
  | { type: "prose"; text: string }
  | { type: "thought"; text: string }
  | { type: "open"; tool: string; inReasoning: boolean }
  /** The opening tag is complete and a body follows. */
  | { type: "target"; args: JsonObject }
  | { type: "close"; arrival: Arrival; args: JsonObject; awaits: boolean; problem?: string }
  | { type: "near-miss"; tool: string; tag: string; place: NearMissPlace }
  /** A tag that was written as a call, and that its check turned into prose. */
  | { type: "refused"; notice: string }
  | { type: "stray-closer"; tool: string }
  | { type: "orphan-think" };

/** Finds calls in one stretch of text. After a malformed call or a stray closer it reads no further. */
export interface Scanner {
  push(text: string): ScanEvent[];
  /** `normally`: the model chose to stop here, rather than being cut off. */
  end(normally: boolean): ScanEvent[];
}

/** Decides which well-placed tags are not calls after all. */
export interface TagCheck {
  /** Asked when a tag opens, and again with its `start` once that holds the whole opening tag. */
  mayRefuse(tool: string, start?: string): boolean;
  /** The text that stands in the tag's place, and what the model is told. */
  refusal(tool: string, text: string, args: JsonObject): { text: string; notice: string } | undefined;
}

/** `presumed-reasoning` is text that is expected to begin inside `<think>`, and is an answer if it never closes one. */
export type Channel = "answer" | "reasoning" | "presumed-reasoning";
