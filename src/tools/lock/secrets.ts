import { existsSync, readdirSync, readFileSync, rmSync } from "node:fs";
import { join } from "node:path";
import { digest } from "../../core/digest.ts";
import type { Environment } from "../../core/environment.ts";
import { isObject, parseObject } from "../../core/json.ts";
import { attempt } from "../../system/errors.ts";
import { realPath } from "../../system/paths.ts";
import { unwritable, writePrivately } from "../../system/state-folder.ts";
import type { LockEntry } from "./entry.ts";

type Owner = Pick<LockEntry, "kind" | "name" | "origin" | "pin" | "grant">;
type Values = Record<string, string>;

/**
 * The secrets that this user gave to the lock's entries in one project. They are in the state folder, which no tool and
 * no sandboxed command can read. They are kept for the entry's publisher and hosts as well as its name, so that
 * no update, rollback or changed lock hands them to anyone else.
 */
export class SecretStore {
  private readonly folder: string;

  constructor(stateFolder: string, root: string) {
    this.folder = join(stateFolder, "tools", digest(realPath(root)), "secrets");
  }

  /** Only those that the entry's grant names. */
  read(entry: Owner): Values {
    const saved = Object.entries(recordIn(this.fileOf(entry)).values);
    return Object.fromEntries(saved.filter(([name]) => entry.grant.secrets.includes(name)));
  }

  /** The entry's other secrets stay, since taking an update back may need them. */
  save(entry: Owner, values: Values): void {
    if (Object.keys(values).length === 0) return;
    const file = this.fileOf(entry);
    writePrivately(file, `${JSON.stringify({ name: entry.name, values: { ...recordIn(file).values, ...values } })}\n`);
  }

  /** For every publisher and host that the name has had. */
  forget(name: string): void {
    for (const file of this.files().filter((each) => recordIn(each).name === name)) {
      try {
        rmSync(file, { force: true });
      } catch (error) {
        throw unwritable(file, error);
      }
    }
  }

  /** Every saved value, by the name that stands in for it once it is masked. */
  toMask(): Values {
    const named = new Map<string, string>();
    for (const { name: entry, values } of this.files().map(recordIn)) {
      for (const [name, value] of Object.entries(values)) {
        const label = `${entry}.${name}`.replace(/[^\w.-]/g, "_").slice(0, 90);
        named.set(named.has(label) ? `${label}.${named.size}` : label, withoutScheme(value));
      }
    }
    return Object.fromEntries(named);
  }

  private files(): string[] {
    const names = existsSync(this.folder) ? readdirSync(this.folder).sort() : [];
    return names.filter((name) => name.endsWith(".json")).map((name) => join(this.folder, name));
  }

  private fileOf(entry: Owner): string {
    const key = JSON.stringify([entry.name, publisherOf(entry), entry.grant.hosts.toSorted()]);
    return join(this.folder, `${digest(key).slice(0, 32)}.json`);
  }
}

/** Whose code or address it is. A server's name says that only within one registry, and for one npm package. */
export function publisherOf({ kind, origin, pin }: Pick<LockEntry, "kind" | "origin" | "pin">): string {
  const { registry, package: npmName } = isObject(pin) ? pin : ({} as Record<string, unknown>);
  return JSON.stringify([kind, origin, registry, npmName]);
}

/** A server that is sent `Bearer abc` may well print `abc` alone. */
export function withoutScheme(value: string): string {
  return value.replace(/^(Bearer|Basic|Token) +/i, "");
}

/** The name may be a publisher's choice, such as `constructor`. */
export function variableValue(env: Environment, name: string): string | undefined {
  return (Object.hasOwn(env, name) && env[name]?.trim()) || undefined;
}

/** A damaged record holds nothing, so its secrets are asked for again. */
function recordIn(file: string): { name?: unknown; values: Values } {
  let text = "";
  attempt(() => {
    text = readFileSync(file, "utf8");
  });
  const { name, values } = parseObject(text) ?? {};
  const entries = isObject(values) ? Object.entries(values) : [];
  return { name, values: Object.fromEntries(entries.filter(([, value]) => typeof value === "string")) as Values };
}
