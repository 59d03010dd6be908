import { LegatoError } from "../../core/errors.ts";
import type { Model, ReasoningEffort } from "../../core/model.ts";
import { DEFAULT_TENANT } from "../../core/session/hold.ts";
import type { SessionInfo, Store } from "../../core/store.ts";
import type { Mode } from "../../policy/modes.ts";
import type { WiredRuntime } from "../../runtime.ts";
import { providerOf } from "../../settings/defaults.ts";
import { checkCaps, type LoadedSettings } from "../../settings/index.ts";
import { overridden } from "../../system/overridden.ts";
import { callsOf, openTrace, traceOf } from "../../trace/index.ts";
import type { CallDetail, Trace, TraceCall } from "../../trace/model.ts";
import { lastSettings } from "../../trace/sessions.ts";
import { type Asking, moreToolsOf, runtimeOf } from "../drive.ts";
import { type Host, screensOf } from "../host.ts";
import { modelOf, type Settings, settingsOf } from "../settings.ts";
import { Meter } from "./status-line.ts";

/** The agent's name on the calls that the user makes with `!`. */
export const OWN_COMMANDS = "terminal";

/** A planning run is read-only, so `plan` is a mode only on the screen. */
export type ScreenMode = Mode | "plan";

interface Wiring {
  settings: Settings;
  loaded: LoadedSettings;
  model: Model;
  runtime: WiredRuntime;
  /** What the runtime was given. The files that name these tools may have changed since. */
  moreTools: ReturnType<typeof moreToolsOf>;
}

/** The session on the screen, and the runtime that serves it. That lasts from run to run, as do its background jobs. */
export class Conversation {
  session?: string;
  /** The other sessions that have been on the screen since the last `/new`. Their jobs run on. */
  readonly left = new Set<string>();
  meter = new Meter();
  wiring?: Wiring;
  readonly store: Store;
  /** `run.started` is emitted before the prompt is stored, so only the store can say when it has been. */
  runsStored = 0;
  /** The calls that the user has made with `!` since the last message. */
  ownCommands: string[] = [];
  /** These go with each run, so changing them leaves the runtime and its jobs alone. */
  private picked: { mode?: ScreenMode; effort?: ReasoningEffort } = {};
  private earlier: Settings = {};
  /** By provider, so that going back to one goes back to its endpoint. */
  private readonly endpoints = new Map<string | undefined, string | undefined>();
  private readonly warned = new Set<string>();

  constructor(
    private readonly host: Host,
    store: Store,
    readonly root: string,
    /** The flags, with whatever `/model` has changed. */
    private chosen: Settings,
    private readonly asking: Asking,
  ) {
    this.store = overridden(store, {
      append: async (lease, expectedSeq, records) => {
        await store.append(lease, expectedSeq, records);
        if (records.some(({ type }) => type === "run.started")) this.runsStored++;
      },
    });
  }

  get mode(): ScreenMode {
    return this.picked.mode ?? this.wired.settings.mode ?? "ask";
  }

  /** Throws if settings cap the mode below this one. */
  set mode(mode: ScreenMode) {
    if (mode !== "plan") checkCaps(this.wired.loaded.layers, { mode });
    this.picked.mode = mode;
  }

  get effort(): ReasoningEffort | undefined {
    return this.picked.effort ?? this.wired.settings.reasoningEffort;
  }

  set effort(effort: ReasoningEffort) {
    this.picked.effort = effort;
  }

  get wired(): Wiring {
    if (this.wiring) return this.wiring;
    throw new LegatoError("usage", "No model is chosen. /model picks one.");
  }

  settingsWith(changes: Settings = {}) {
    const [before, after] = [this.wiring?.settings ?? this.chosen, changes].map(({ model }) => providerOf(model));
    // An endpoint belongs to its provider: another provider's key must not be sent there.
    const baseUrl = before && after && before !== after ? this.endpoints.get(after) : this.chosen.baseUrl;
    const chosen = { ...this.chosen, baseUrl, ...changes };
    return { chosen, ...settingsOf(this.host, chosen, { workspace: this.root, earlier: this.earlier }, this.warnOnce) };
  }

  /** If the new settings are refused, the old ones stand. */
  async configure(changes: Settings = {}): Promise<void> {
    const { host, store, root: workspace, asking, wiring: old } = this;
    const { chosen, settings, loaded } = this.settingsWith(changes);
    const model = modelOf(host, settings);
    const asks = (settings.approvals ?? "ask") === "ask";
    const parts = { store, workspace, model, settings, loaded };
    const moreTools = moreToolsOf(host, parts);
    const runtime = runtimeOf(host, parts, asks ? asking : {}, moreTools);
    this.chosen = chosen;
    this.endpoints.set(providerOf(settings.model), chosen.baseUrl);
    this.wiring = { settings, loaded, model, runtime, moreTools };
    await old?.runtime.close();
  }

  /** The options for the next run. A read-only runtime lets commands reach no host, so it is replaced to go higher. */
  async choicesForRun(): Promise<{ mode?: Mode; plan: boolean; reasoningEffort?: ReasoningEffort }> {
    const { mode, effort: reasoningEffort } = this;
    if (mode === "plan") return { plan: true, reasoningEffort };
    if (this.wired.settings.mode === "read-only" && mode !== "read-only") await this.configure({ mode });
    return { mode, plan: false, reasoningEffort };
  }

  /** No settings file caps the mode below this one. */
  allows(mode: Mode): boolean {
    try {
      checkCaps(this.wired.loaded.layers, { mode });
      return true;
    } catch {
      return false;
    }
  }

  /** Turns to another session, or with none to a new one, which ends all background jobs. */
  async turnTo(info?: SessionInfo): Promise<void> {
    const earlier: Settings = info ? await lastSettings(this.store, info) : {};
    if (this.session !== undefined) this.left.add(this.session);
    if (info) this.left.delete(info.session);
    else {
      for (const session of this.left) await this.wiring?.runtime.endSession(session);
      this.left.clear();
    }
    // Once there is a model on the screen, it stays until the user changes it.
    if (!this.wiring && !earlier.pasted) this.earlier = earlier;
    this.session = info?.session;
    await this.measure();
  }

  /** Nothing before the first prompt. */
  async trace(session = this.session): Promise<Trace | undefined> {
    const info = await this.info(session);
    return info && traceOf(this.store, info);
  }

  /** Some of the session's calls, each with its output as the model would read it. */
  async detailsOf(ids: string[]): Promise<(TraceCall & CallDetail)[]> {
    const info = await this.info();
    if (!info) return [];
    const { trace, detailOf } = await openTrace(this.store, info, { only: () => ids });
    const calls = callsOf(trace).filter(({ call }) => ids.includes(call));
    // Without their changes, since no diff is wanted.
    return Promise.all(calls.map(async (call) => ({ ...call, ...(await detailOf({ ...call, changes: [] })) })));
  }

  async measure(): Promise<void> {
    const trace = await this.trace();
    this.meter = trace ? Meter.of(trace) : new Meter();
    const latest = trace?.outside.filter(({ afterRun }) => afterRun === (trace.runs.at(-1)?.run ?? 0)) ?? [];
    this.ownCommands = latest.flatMap(({ calls }) =>
      calls.flatMap(({ call, agent }) => (agent === OWN_COMMANDS ? call : [])),
    );
  }

  warnOnce = (warning: string): void => {
    if (!this.warned.has(warning)) screensOf(this.host).err.line(warning, "yellow");
    this.warned.add(warning);
  };

  private async info(session = this.session): Promise<SessionInfo | undefined> {
    return session === undefined ? undefined : this.store.findSession({ tenant: DEFAULT_TENANT, session });
  }
}
