import { LegatoError } from "../../core/errors.ts";
import type { Model } from "../../core/model.ts";
import type { Approver } from "../../core/policy.ts";
import { DEFAULT_TENANT } from "../../core/session/hold.ts";
import type { SessionInfo, Store } from "../../core/store.ts";
import type { Runtime } from "../../runtime.ts";
import { checkCaps, type LoadedSettings } from "../../settings/index.ts";
import { traceOf } from "../../trace/index.ts";
import type { Trace } from "../../trace/model.ts";
import { lastSettings } from "../../trace/sessions.ts";
import { runtimeOf } from "../drive.ts";
import { type Host, screensOf } from "../host.ts";
import { modelOf, type Settings, settingsOf } from "../settings.ts";
import { Meter } from "./status-line.ts";

interface Wiring {
  settings: Settings;
  loaded: LoadedSettings;
  model: Model;
  runtime: Runtime;
}

/** The session on the screen, and the runtime that serves it. That lasts from run to run, as do its background jobs. */
export class Conversation {
  session?: string;
  meter = new Meter();
  wiring?: Wiring;
  private earlier: Settings = {};
  /** By provider, so that going back to one goes back to its endpoint. */
  private readonly endpoints = new Map<string | undefined, string | undefined>();
  private readonly warned = new Set<string>();

  constructor(
    private readonly host: Host,
    readonly store: Store,
    readonly root: string,
    /** The flags, with whatever `/model` and `/mode` have changed. */
    private chosen: Settings,
    private readonly onApproval: Approver,
  ) {}

  get wired(): Wiring {
    if (this.wiring) return this.wiring;
    throw new LegatoError("usage", "No model is chosen. /model picks one.");
  }

  settingsWith(changes: Settings = {}) {
    const [before, after] = [this.wiring?.settings ?? this.chosen, changes].map(providerOf);
    // An endpoint belongs to its provider: another provider's key must not be sent there.
    const baseUrl = before && after && before !== after ? this.endpoints.get(after) : this.chosen.baseUrl;
    const chosen = { ...this.chosen, baseUrl, ...changes };
    return { chosen, ...settingsOf(this.host, chosen, { workspace: this.root, earlier: this.earlier }, this.warnOnce) };
  }

  /** If the new settings are refused, the old ones stand. */
  async configure(changes: Settings = {}): Promise<void> {
    const { host, store, root: workspace, onApproval, wiring: old } = this;
    const { chosen, settings, loaded } = this.settingsWith(changes);
    const model = modelOf(host, settings);
    const asks = (settings.approvals ?? "ask") === "ask";
    const runtime = runtimeOf(host, { store, workspace, model, settings, loaded }, asks ? onApproval : undefined);
    this.chosen = chosen;
    this.endpoints.set(providerOf(settings), chosen.baseUrl);
    this.wiring = { settings, loaded, model, runtime };
    await old?.runtime.close();
  }

  mayEdit(): boolean {
    const { settings, loaded } = this.wired;
    try {
      checkCaps(loaded.layers, { mode: "edit", sandbox: settings.sandbox ?? "auto" });
      return true;
    } catch {
      return false;
    }
  }

  /** Turns to another session, or with none to a new one. */
  async turnTo(info?: SessionInfo): Promise<void> {
    const earlier: Settings = info ? await lastSettings(this.store, info) : {};
    if (this.session !== undefined && this.session !== info?.session)
      await this.wiring?.runtime.endSession(this.session);
    // Once there is a model on the screen, it stays until the user changes it.
    if (!this.wiring && !earlier.pasted) this.earlier = earlier;
    this.session = info?.session;
    await this.measure();
  }

  /** Nothing before the first prompt. */
  async trace(): Promise<Trace | undefined> {
    const { store, session } = this;
    const info = session === undefined ? undefined : await store.findSession({ tenant: DEFAULT_TENANT, session });
    return info && traceOf(store, info);
  }

  async measure(): Promise<void> {
    const trace = await this.trace();
    this.meter = trace ? Meter.of(trace) : new Meter();
  }

  private warnOnce = (warning: string): void => {
    if (!this.warned.has(warning)) screensOf(this.host).err.line(warning, "yellow");
    this.warned.add(warning);
  };
}

function providerOf({ model }: Settings): string | undefined {
  return model?.split("/")[0];
}
