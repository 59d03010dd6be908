import { listOf } from "../../core/text.ts";
import type { LockEntry } from "../../tools/lock/entry.ts";
import type { Installer, Release } from "../../tools/lock/installer.ts";
import { isWithin } from "../../tools/lock/paths.ts";
import type { ProjectLock } from "../../tools/lock/project.ts";
import { publisherOf } from "../../tools/lock/secrets.ts";
import { type Host, screensOf } from "../host.ts";
import type { InputFlags, Previous } from "../tool-inputs.ts";
import { type GrantFlags, grantOf } from "./grant.ts";
import { asData } from "./review.ts";

interface Update {
  before: LockEntry;
  installer: Installer;
  release: Release;
  flags: GrantFlags & InputFlags;
}

/** The settings and secrets that a new release of an entry may take over without the user giving them again. */
export function keptFrom(host: Host, { secrets }: ProjectLock, update: Update): Previous {
  const { before, installer, release, flags } = update;
  // A path is granted once it is kept, and a publisher can turn a text whose default they chose into a path.
  const isUngrantedPath = ([name, value]: [string, string | string[]]) =>
    release.inputs.some((input) => input.name === name && input.format === "filepath") &&
    ![value].flat().every((path) => isGranted(path, before));

  return {
    settings: Object.fromEntries(Object.entries(before.settings).filter((setting) => !isUngrantedPath(setting))),
    secretsFor(settings) {
      const { hosts } = grantOf(installer, release, { flags, before, answers: { settings, secrets: {}, paths: [] } });
      const next = { ...before, pin: release.pin, grant: { ...before.grant, hosts } };
      // A host that the user grants by its own flag is their choice of where the secrets may go.
      const newHosts = hosts.filter((one) => !before.grant.hosts.includes(one) && !flags.host?.includes(one));
      const saved = secrets.read(before);
      if (newHosts.length === 0 && publisherOf(next) === publisherOf(before)) return saved;

      const own = secrets.read(next);
      const given = [...Object.keys(own), ...(flags.secret ?? []), flags.secretStdin];
      const withheld = Object.keys(saved).filter((name) => !given.includes(name));
      const recipient = newHosts.length > 0 ? listOf(newHosts) : "another registry or package";
      if (withheld.length > 0)
        screensOf(host).err.line(asData(`legato: The saved ${listOf(withheld)} is not passed on to ${recipient}.`));
      return own;
    },
  };
}

function isGranted(path: string, { grant }: LockEntry): boolean {
  return !path.split(/[\\/]/).includes("..") && isWithin(path, [...grant.read, ...grant.write]);
}
