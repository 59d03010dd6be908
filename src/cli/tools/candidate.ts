import { LegatoError } from "../../core/errors.ts";
import { ENTRY_NAME, ENTRY_NAME_RULE, type LockEntry } from "../../tools/lock/entry.ts";
import { installerOf } from "../../tools/lock/installers.ts";
import { labelOf } from "../../tools/packs/hold.ts";
import type { Setup } from "../commands/tools-inventory.ts";
import { type Host, screensOf } from "../host.ts";
import { askInputs, type InputFlags } from "../tool-inputs.ts";
import { canAsk, cancellable } from "./consent.ts";
import type { Candidate, ConsentFlags } from "./enable.ts";
import { checkGrantFlags, type GrantFlags, grantOf } from "./grant.ts";
import { keptFrom } from "./kept-inputs.ts";
import { asData } from "./review.ts";
import type { Target } from "./target.ts";

export interface InstallFlags extends ConsentFlags, GrantFlags, InputFlags {
  as?: string;
  registry?: string;
  remote?: boolean;
}

/** Downloads and pins a target, and asks for its settings. `before` is the accepted entry that it would replace. */
export async function candidateOf(
  host: Host,
  setup: Setup,
  { kind, origin, version }: Target,
  { before, flags }: { before?: LockEntry; flags: InstallFlags },
): Promise<Candidate> {
  const { root, lock } = setup;
  if (kind === "pack" && (flags.as ?? flags.read ?? flags.write ?? flags.host) !== undefined)
    throw new LegatoError(
      "usage",
      "A tool pack names its own tools and has all your rights. Leave out --as, --read, --write and --host.",
    );
  const granted = checkGrantFlags(flags, { root, env: host.env });
  const checkName = (name: string) => {
    if (kind !== "pack" && !ENTRY_NAME.test(name))
      throw new LegatoError("usage", `"${asData(name)}" cannot be its name. Give --as a name of ${ENTRY_NAME_RULE}.`);
    const holder = setup.locked.find((entry) => entry.name === name);
    if (holder && (holder.kind !== kind || holder.origin !== origin) && holder.name !== before?.name)
      throw new LegatoError(
        "usage",
        `The ${labelOf(holder)}, from ${asData(holder.origin)}, has that name. Choose another with --as, or remove it first.`,
      );
    return name;
  };
  if (flags.as !== undefined) checkName(flags.as);

  const installer = await installerOf(kind, { ...setup.installing, registry: flags.registry, remote: flags.remote });
  if (kind === "registry" && canAsk(host)) screensOf(host).err.line(`Fetching ${asData(origin)}…`, "dim");
  const release = await cancellable(host, (signal) => installer.fetch({ origin, version, previous: before }, signal));
  const name = checkName(before?.name ?? flags.as ?? release.name);
  if (release.description && !before && !flags.json)
    screensOf(host).out.line(`Its publisher says: ${asData(release.description)}`, "dim");

  // On another machine the grant names secrets that have yet to be given, and leaving one out would change the lock.
  const inputs = release.inputs.map((input) =>
    input.secret && before?.grant.secrets.includes(input.name) ? { ...input, required: true } : input,
  );
  const previous = before && keptFrom(host, lock, { before, installer, release, flags: { ...flags, ...granted } });
  const writable = granted.write ?? before?.grant.write;
  const answers = await askInputs(host, { root, inputs, flags, previous, writable });
  const entry: LockEntry = {
    ...{ kind, name, origin: release.origin, version: release.version, integrity: release.integrity, pin: release.pin },
    ...{
      grant: grantOf(installer, release, { flags: granted, answers, before }),
      settings: answers.settings,
      tools: [],
    },
  };
  const lacking = inputs.flatMap(({ name, secret }) => (secret && !Object.hasOwn(answers.secrets, name) ? name : []));
  const aboutSecrets = lacking.length > 0 ? [`It also takes ${lacking.join(", ")}, which --secret would give it.`] : [];
  return { entry, installer, before, secrets: answers.secrets, notes: [...release.notes, ...aboutSecrets] };
}
