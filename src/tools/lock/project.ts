import { join } from "node:path";
import type { Environment } from "../../core/environment.ts";
import { LegatoError } from "../../core/errors.ts";
import { stateFolder } from "../../system/state-folder.ts";
import { type LockedTool, ToolLock } from "../packs/lock.ts";
import { type Acceptance, Acceptances } from "./accepted.ts";
import { digestOf, type LockEntry } from "./entry.ts";
import { changeLock, LOCK_FILE, readLock } from "./file.ts";
import { installerOf } from "./installers.ts";
import { SecretStore } from "./secrets.ts";

/** An entry, beside what this user last accepted under its name. */
export interface Installed {
  entry: LockEntry;
  acceptance?: Acceptance;
  /** Until it is, nothing of it may run or be downloaded. */
  isAccepted: boolean;
}

/** A project's lock, and what one user keeps about it in the state folder. */
export class ProjectLock {
  readonly file: string;
  readonly acceptances: Acceptances;
  readonly secrets: SecretStore;
  /** Definitions alone: those of configured servers, and of packs that have yet to be pinned. */
  readonly records: ToolLock;

  constructor(
    readonly root: string,
    private readonly env: Environment,
  ) {
    const state = stateFolder(env);
    this.file = join(root, LOCK_FILE);
    this.acceptances = new Acceptances(state, root);
    this.secrets = new SecretStore(state, root);
    this.records = new ToolLock(state, root);
  }

  /** The entries of the file. Throws if it cannot be read. */
  shared(): Installed[] {
    return readLock(this.file).map((entry) => {
      const acceptance = this.acceptances.read(entry.name);
      return { entry, acceptance, isAccepted: digestOf(acceptance?.entry) === digestOf(entry) };
    });
  }

  /** The packs of this user's alone. `unpinned` were added before packs had pins, and get one when first used. */
  personal() {
    // In this order, a pack that another process is pinning is found at least once.
    const [recorded, { found, damaged }] = [this.records.packs(), this.acceptances.personal()];
    const unpinned = recorded.names.flatMap((name) => {
      const tools = this.records.read({ kind: "pack", name });
      return Array.isArray(tools) && !found.some(({ entry }) => entry.name === name) ? { name, tools } : [];
    });
    const pinned = found.map((acceptance): Installed => ({ entry: acceptance.entry, acceptance, isAccepted: true }));
    return { pinned, unpinned, damaged: [...recorded.damaged, ...damaged] };
  }

  /** Pins the code as it is now. The pack stays personal, since only `tools add` writes to the project. */
  async pinAtFirstUse(name: string, tools: LockedTool[]): Promise<LockEntry> {
    const installer = await installerOf("pack", { root: this.root, env: this.env });
    const { version, integrity, pin } = await installer.fetch({ origin: name }, new AbortController().signal);
    const meanwhile = this.acceptances.read(name);
    if (meanwhile) return meanwhile.entry;
    const grant = { read: [], write: [], hosts: [], secrets: [] };
    const entry: LockEntry = { kind: "pack", name, origin: name, version, integrity, pin, grant, settings: {}, tools };
    this.accept({ entry, personal: true });
    return entry;
  }

  accept(acceptance: Acceptance): void {
    this.acceptances.accept(acceptance);
    if (acceptance.entry.kind === "pack") this.records.forget(acceptance.entry);
  }

  /** The saved secrets of one entry, as `openEntry` takes them. */
  secretsOf(entry: LockEntry, values = this.secrets.read(entry)): Record<string, string> {
    return Object.fromEntries(Object.entries(values).map(([name, value]) => [`${entry.name}.${name}`, value]));
  }

  /**
   * Stores an entry and accepts it. `seen` is what the file held under its name when the user was asked, and `check`
   * may refuse the file's other entries, which another command may have changed since.
   */
  async put(
    acceptance: Acceptance,
    { seen, secrets, check }: { seen?: LockEntry; secrets: Record<string, string>; check(others: LockEntry[]): void },
  ): Promise<void> {
    const { entry, personal } = acceptance;
    const record = () => {
      this.secrets.save(entry, secrets);
      this.accept(acceptance);
    };
    if (personal) return record();
    const change = (entries: LockEntry[]) => {
      const current = entries.find(({ name }) => name === entry.name);
      if (![seen, entry].map(digestOf).includes(digestOf(current)))
        throw new LegatoError("usage", `${entry.name} has changed in ${this.file} meanwhile. Run the command again.`);
      const others = entries.filter((other) => other !== current);
      check(others);
      return [...others, entry];
    };
    await changeLock(this.file, change, record);
  }

  async remove(name: string): Promise<void> {
    const forget = () => {
      this.acceptances.forget(name);
      this.secrets.forget(name);
      this.records.forget({ kind: "pack", name });
    };
    if (!readLock(this.file).some((entry) => entry.name === name)) return forget();
    await changeLock(this.file, (entries) => entries.filter((entry) => entry.name !== name), forget);
  }
}
