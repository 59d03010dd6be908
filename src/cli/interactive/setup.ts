import { LegatoError, messageOf } from "../../core/errors.ts";
import { PRESETS, type Preset } from "../../providers/presets.ts";
import { probeEndpoint } from "../../providers/probe.ts";
import { serverKeyVariable } from "../../providers/settings.ts";
import { keysFile, saveKey } from "../../settings/saved-keys.ts";
import type { Conversation } from "./conversation.ts";
import { saveDefaultModel } from "./default-model.ts";
import { Field, Menu } from "./dialogs.ts";
import type { Ui } from "./ui.ts";

/** How each provider is offered, and the model to start with. */
export const OFFERS: Record<string, { label: string; model?: string }> = {
  anthropic: { label: "Anthropic", model: "claude-sonnet-5-5" },
  openai: { label: "OpenAI", model: "gpt-6.1-sol" },
  google: { label: "Google", model: "gemini-3.8-flash" },
  deepseek: { label: "DeepSeek", model: "deepseek-flash" },
  glm: { label: "GLM", model: "glm-5.3" },
  kimi: { label: "Kimi", model: "kimi-k3" },
  qwen: { label: "Qwen", model: "qwen3.8-max" },
  openrouter: { label: "OpenRouter", model: "anthropic/claude-sonnet-4.6" },
  ollama: { label: "A local model, with Ollama" },
  compatible: { label: "Another server" },
};
const USUAL_ADDRESS = "http://127.0.0.1:8000/v1";

/** Finds a model to talk to, asking only for what is missing. Each method gives false if the user cancels. */
export class Setup {
  constructor(
    private readonly ui: Ui,
    private readonly conversation: Conversation,
    private readonly signal: AbortSignal,
  ) {}

  async start(): Promise<boolean> {
    const { model: chosen, baseUrl } = this.conversation.settingsWith().settings;
    if (chosen !== undefined) return this.use(chosen);
    const found = PRESETS.find((preset) => OFFERS[preset.name]?.model && this.keyVariableOf(preset));
    // Only the user can say whose key an endpoint of their own should be sent.
    if (!found || baseUrl) return this.choose();
    const model = `${found.name}/${OFFERS[found.name]?.model}`;
    await this.conversation.configure({ model });
    this.ui.view.note(`Found ${this.keyVariableOf(found)}. /model picks another model.`, "dim");
    return true;
  }

  /** A model that the user has named, which may need a key. */
  async use(model: string): Promise<boolean> {
    try {
      await this.conversation.configure({ model });
    } catch (error) {
      const preset = PRESETS.find(({ name }) => model.startsWith(`${name}/`));
      if (!preset || !(error instanceof LegatoError && error.code === "missing-key")) throw error;
      if (!(await this.connect(preset))) return false;
      await this.conversation.configure({ model });
    }
    return true;
  }

  /** A provider, its key and one of its models, kept as the user's default. */
  async choose(): Promise<boolean> {
    const { ui, signal } = this;
    for (;;) {
      const choices = PRESETS.map((preset) => ({
        value: preset,
        label: OFFERS[preset.name]?.label ?? preset.name,
        detail: this.detailOf(preset),
      }));
      const preset = await ui.ask(new Menu("Choose a provider", choices), signal);
      if (!preset) return false;
      const connection = await this.connect(preset);
      const name = connection && (await this.modelAmong(preset, connection.models));
      if (!name) continue;
      const choice = { model: `${preset.name}/${name}`, ...(connection.baseUrl && { baseUrl: connection.baseUrl }) };
      await this.conversation.configure(choice);
      ui.view.note(`${choice.model} is now your default, in ${saveDefaultModel(ui.host.env, choice)}.`, "dim");
      return true;
    }
  }

  private detailOf(preset: Preset): string {
    if (!preset.baseUrl) return "llama.cpp, LM Studio, vLLM or a gateway";
    if (preset.keyOptional) return "no key needed";
    return this.keyVariableOf(preset) ? "key found" : "needs a key";
  }

  /** A key is saved only once the provider has taken it, or the user insists. */
  private async connect(preset: Preset): Promise<{ baseUrl?: string; models?: string[] } | undefined> {
    const { ui, signal } = this;
    const { env } = ui.host;
    const id = `${preset.name}/${OFFERS[preset.name]?.model ?? "model"}`;
    let { baseUrl } = this.conversation.settingsWith({ model: id }).settings;
    let asksForKey = preset.keyOptional ? !preset.baseUrl : !this.keyVariableOf(preset);
    for (;;) {
      if (preset.keyOptional) {
        const placeholder = baseUrl ?? preset.baseUrl ?? USUAL_ADDRESS;
        baseUrl = await ui.ask(new Field("The server's address", { placeholder }), signal);
        if (baseUrl === undefined) return undefined;
      }
      const server = !preset.baseUrl && baseUrl && URL.canParse(baseUrl) && new URL(baseUrl);
      const variable = server ? serverKeyVariable(server) : preset.keyVariables[0];
      const known = server && env[variable] ? "saved for this server" : this.keyVariableOf(preset);
      const otherwise = known ? `to send it the key that Legato already has (${known})` : "for none";
      const title = preset.keyOptional
        ? `Its key, or Enter ${otherwise}`
        : `Paste your ${OFFERS[preset.name]?.label} key`;
      const hint = `It is saved for you alone, in ${keysFile(env)}. Or press Esc, and set ${preset.keyVariables[0]}.`;
      const key = asksForKey ? await ui.ask(new Field(title, { secret: true, hint }), signal) : "";
      if (key === undefined) return undefined;

      ui.view.activity = "Checking the connection";
      const probe = await probeEndpoint(id, { baseUrl, env: key ? { ...env, [variable]: key } : env }, signal).catch(
        (error: unknown) => ({ problem: messageOf(error) }),
      );
      if (signal.aborted) return undefined;
      if ("problem" in probe) {
        ui.view.note(probe.problem, "red");
        const choices = [
          { label: "Try again", value: "again" },
          { label: "Use it anyway", value: "anyway" },
        ];
        const next = await ui.ask(new Menu("That did not work", choices), signal);
        if (next === undefined) return undefined;
        asksForKey ||= !preset.keyOptional;
        if (next === "again") continue;
      }
      if (key) {
        Object.assign(env, await saveKey(env, variable, key));
        ui.view.note(`The key is saved in ${keysFile(env)}.`, "dim");
      }
      return { baseUrl, models: "models" in probe ? probe.models : undefined };
    }
  }

  private async modelAmong(preset: Preset, models: string[] = []): Promise<string | undefined> {
    const { ui, signal } = this;
    const usual = OFFERS[preset.name]?.model;
    if (models.length === 0) {
      const hint = preset.name === "ollama" ? "It lists none. `ollama pull <name>` fetches one." : undefined;
      return ui.ask(new Field("The model's name", { placeholder: usual, hint }), signal);
    }
    const sorted = models.toSorted((a, b) => Number(b === usual) - Number(a === usual));
    const choices = sorted.map((name) => ({ label: name, value: name }));
    return ui.ask(new Menu("Choose a model", choices), signal);
  }

  private keyVariableOf({ keyVariables }: Preset): string | undefined {
    return keyVariables.find((name) => this.ui.host.env[name]?.trim());
  }
}
