// The parts of the MCP Registry's `server.json` that Legato reads. Other keys are dropped.
import * as v from "valibot";
import { printable } from "../mcp/printable.ts";
import { SERVER_NAME } from "./names.ts";

const MOST_ITEMS = 200;

const Text = v.pipe(v.string(), v.maxLength(16_384));
/** The official registry is written in Go, which gives `null` for an empty list. */
const listOf = <Item extends v.GenericSchema>(item: Item) =>
  v.nullish(v.pipe(v.array(item), v.maxLength(MOST_ITEMS)), []);

const INPUT = {
  description: v.nullish(Text),
  format: v.fallback(v.optional(v.picklist(["string", "number", "boolean", "filepath"])), undefined),
  isRequired: v.nullish(v.boolean(), false),
  isSecret: v.nullish(v.boolean(), false),
  value: v.nullish(Text),
  default: v.nullish(Text),
  choices: listOf(Text),
};
const Input = v.object(INPUT);
const Variables = v.nullish(v.pipe(v.record(Text, Input), v.maxEntries(MOST_ITEMS)), {});
const KeyValue = v.object({ ...INPUT, variables: Variables, name: Text });
const Argument = v.object({
  ...INPUT,
  variables: Variables,
  type: v.picklist(["positional", "named"]),
  name: v.nullish(Text),
  valueHint: v.nullish(Text),
  isRepeated: v.nullish(v.boolean(), false),
});

const Package = v.object({
  registryType: Text,
  registryBaseUrl: v.nullish(Text),
  identifier: Text,
  version: v.nullish(Text),
  fileSha256: v.nullish(Text),
  runtimeHint: v.nullish(Text),
  transport: v.nullish(v.object({ type: Text }), { type: "stdio" }),
  runtimeArguments: listOf(Argument),
  packageArguments: listOf(Argument),
  environmentVariables: listOf(KeyValue),
});
const Remote = v.object({ type: Text, url: Text, headers: listOf(KeyValue), variables: Variables });

const Standing = v.object({
  status: v.nullish(Text, "active"),
  statusMessage: v.nullish(Text),
  isLatest: v.nullish(v.boolean()),
});

/** One version of one server, with what the registry itself says of it. */
export const Listing = v.pipe(
  v.object({
    server: v.object({
      name: v.pipe(v.string(), v.regex(SERVER_NAME)),
      version: v.pipe(v.string(), v.regex(/^[^\p{C}]{1,255}$/u)),
      title: v.nullish(Text),
      description: v.nullish(Text, ""),
      packages: listOf(Package),
      remotes: listOf(Remote),
    }),
    _meta: v.nullish(v.object({ "io.modelcontextprotocol.registry/official": v.nullish(Standing, {}) }), {}),
  }),
  v.transform(({ server, _meta }) => ({ ...server, ..._meta["io.modelcontextprotocol.registry/official"] })),
);

export const Page = v.object({
  servers: v.nullable(v.array(v.unknown()), []),
  metadata: v.nullish(v.object({ nextCursor: v.nullish(Text) }), {}),
});

export type Listing = v.InferOutput<typeof Listing>;
export type Package = v.InferOutput<typeof Package>;
export type Remote = v.InferOutput<typeof Remote>;
export type Argument = v.InferOutput<typeof Argument>;
export type KeyValue = v.InferOutput<typeof KeyValue>;
export type DeclaredInput = v.InferOutput<typeof Input>;

export function standingOf({ version, status, statusMessage }: Listing): string {
  const reason = statusMessage ? ` (${printable(statusMessage, 200)})` : "";
  return `The registry marks version ${version} as ${printable(status, 20)}${reason}.`;
}
