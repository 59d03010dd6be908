// What the lock holds of a registry server. Anyone may have edited the lock, so a pin is checked whenever it is used.
import * as v from "valibot";
import { refusal } from "./download.ts";

const NAME = String.raw`(?:@[\w~-][\w.~-]*/)?[\w~-][\w.~-]*`;
export const PACKAGE_NAME = new RegExp(`^(?!node_modules$)${NAME}$`);
export const TARBALL_HASH = /^sha(512|384|256|1)-[A-Za-z0-9+/]+=*$/;
export const EXACT_VERSION = /^\d+\.\d+\.\d+(-[\dA-Za-z.-]+)?(\+[\dA-Za-z.-]+)?$/;
export const MOST_PACKAGES = 2000;

/** These make a loader, a runtime or a shell run other code, or redirect what the server reaches or trusts. */
const RESERVED_VARIABLE = new RegExp(
  `^(${[
    "NODE_(?!ENV$).*|NPM_CONFIG_.*|UV_.*|ELECTRON_.*|V8_.*|LEGATO_.*",
    "LD_.*|_?_?DYLD_.*|GLIBC_.*|MALLOC_.*|GCONV_PATH|LOCPATH|NLSPATH|HOSTALIASES|RES_OPTIONS",
    "PATH(EXT)?|HOME|USERPROFILE|SHELL(OPTS)?|COMSPEC|SYSTEMROOT|ENV|BASH.*|ZDOTDIR|IFS|PS4|TE?MP(DIR)?|XDG_.*",
    "OPENSSL_.*|SSL_CERT_.*|SSLKEYLOGFILE|.*_CA_BUNDLE|(HTTPS?|ALL|NO|FTP)_PROXY",
    "PYTHON[A-Z]+|PERL5.*|RUBY(OPT|LIB)|_?JAVA_(TOOL_)?OPTIONS|GIT_(SSH|CONFIG|EXEC|ASKPASS|PROXY|EXTERNAL).*|SSH_ASKPASS",
  ].join("|")})$`,
  "i",
);
/** These belong to HTTP and to the transport. */
const RESERVED_HEADER =
  /^(host|connection|keep-alive|upgrade|te|trailer|expect|transfer-encoding|content-(length|encoding)|proxy-.*|mcp-(session-id|protocol-version|method|name))$/i;

export const isFreeVariable = (name: string) => /^[A-Za-z_][\w.-]*$/.test(name) && !RESERVED_VARIABLE.test(name);
export const isFreeHeader = (name: string) => /^[\w!#$%&'*+.^`|~-]+$/.test(name) && !RESERVED_HEADER.test(name);

/** Fixed text, and the places where the user's values go. `path` marks a file or folder, which differs by machine. */
const Template = v.array(v.union([v.string(), v.strictObject({ input: v.string(), path: v.optional(v.boolean()) })]));

const Argument = v.strictObject({
  flag: v.optional(v.string()),
  value: v.optional(Template),
  /** The flag stands alone if the value is `true`, and is left out otherwise. */
  isSwitch: v.optional(v.boolean()),
});

const PinnedPackage = v.strictObject({
  name: v.pipe(v.string(), v.regex(PACKAGE_NAME)),
  version: v.pipe(v.string(), v.regex(EXACT_VERSION)),
  /** Of its tarball. */
  integrity: v.pipe(v.string(), v.regex(TARBALL_HASH)),
  /** Only an optional package has these. It is installed on the machines that they name. */
  os: v.optional(v.array(v.string())),
  cpu: v.optional(v.array(v.string())),
});

const NpmPin = v.strictObject({
  type: v.literal("npm"),
  registry: v.string(),
  package: v.pipe(v.string(), v.regex(PACKAGE_NAME)),
  /** The script to run, from the package's folder. */
  bin: v.pipe(v.string(), v.check(isPlainPath)),
  args: v.array(Argument),
  env: v.record(v.pipe(v.string(), v.check(isFreeVariable)), Template),
  /** Every package of the tree, by its folder. It holds no URL: each machine downloads from its own npm registry. */
  packages: v.pipe(
    v.record(v.pipe(v.string(), v.regex(new RegExp(`^node_modules/${NAME}(/node_modules/${NAME})*$`))), PinnedPackage),
    v.maxEntries(MOST_PACKAGES),
  ),
});

const RemotePin = v.strictObject({
  type: v.literal("remote"),
  registry: v.string(),
  url: Template,
  headers: v.record(v.pipe(v.string(), v.check(isFreeHeader)), Template),
});

const RegistryPin = v.pipe(
  v.variant("type", [NpmPin, RemotePin]),
  // Saved secrets go to the package that the pin names, so no other may stand in its folder.
  v.check((pin) => pin.type !== "npm" || pin.packages[`node_modules/${pin.package}`]?.name === pin.package),
);

export type Template = v.InferOutput<typeof Template>;
export type PinnedArgument = v.InferOutput<typeof Argument>;
export type PinnedPackage = v.InferOutput<typeof PinnedPackage>;
export type Packages = Record<string, PinnedPackage>;
export type NpmPin = v.InferOutput<typeof NpmPin>;
export type RemotePin = v.InferOutput<typeof RemotePin>;
export type RegistryPin = NpmPin | RemotePin;

export const isPin = (pin: unknown): pin is RegistryPin => v.is(RegistryPin, pin);

export function readPin(pin: unknown): RegistryPin {
  const parsed = v.safeParse(RegistryPin, pin);
  if (parsed.success) return parsed.output;
  const place = v.getDotPath(parsed.issues[0]);
  throw refusal(
    `A server's pin in legato.lock is not valid${place ? `, at ${place}` : ""}. Restore the lock from git, or add the server again.`,
  );
}

/** A relative path that stays within its folder on every system. */
export function isPlainPath(path: string): boolean {
  return !/[\\:\p{Cc}]/u.test(path) && path.split("/").every((step) => !["", ".", ".."].includes(step));
}
