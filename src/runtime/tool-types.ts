import type { StandardSchemaV1 } from "@standard-schema/spec";
import type { OutputOf } from "../tools/define-tool.ts";

// How a runtime's methods get their types from its tools. `Tools` is the union of their definitions.

type Named<Tools, Name extends string> = string extends Name ? never : Extract<Tools, { name: Name }>;

/** Suggests the names that are known, and takes any other, since a source's tools and a model's choices are not. */
export type NameOf<Tools> = (Tools extends { name: infer Name extends string } ? Name : never) | (string & {});

/** What the tool's schema takes. For a name that is only known when the program runs, anything. */
export type ArgsOf<Tools, Name extends string> = [Named<Tools, Name>] extends [never]
  ? unknown
  : Named<Tools, Name> extends { inputSchema: infer Schema }
    ? StandardSchemaV1.InferInput<Extract<Schema, StandardSchemaV1>>
    : unknown;

export type ResultOf<Tools, Name extends string> = [Named<Tools, Name>] extends [never]
  ? unknown
  : Named<Tools, Name> extends { execute(...args: never[]): infer Returned }
    ? OutputOf<Returned>
    : unknown;

/** A context that fits every tool's `contextSchema`. */
export type ContextOf<Tools> = (
  Tools extends { contextSchema?: StandardSchemaV1<infer Context, unknown> }
    ? (context: Context) => void
    : (context: unknown) => void
) extends (context: infer All) => void
  ? All
  : unknown;
