import type { Environment } from "../../core/environment.ts";
import { LegatoError } from "../../core/errors.ts";
import type { Model } from "../../core/model.ts";
import { nameMatcher } from "../../policy/globs.ts";
import { createModel } from "../../providers/index.ts";
import type { Defaults } from "../../settings/index.ts";
import { Refusal } from "../refusal.ts";

const MOST_MODELS_KEPT = 100;

/** The models that a tenant may use. Each is made once, and shared by its runs. */
export class TenantModels {
  private readonly made = new Map<string, Model>();

  constructor(
    private readonly defaults: Pick<Defaults, "model" | "baseUrl">,
    /** Names or patterns of those that a caller may choose, besides the default. */
    private readonly patterns: string[],
    private readonly env: Environment,
  ) {}

  get names(): string[] {
    return [...new Set([this.defaults.model ?? [], this.patterns].flat())];
  }

  allows(id: string): boolean {
    if (id === this.defaults.model) return true;
    // A model's name can be part of a URL's path.
    if (/\.\.|[?#%\\]/.test(id)) return false;
    return this.patterns.some((pattern) => nameMatcher([pattern.replaceAll("/", "|")])(id.replaceAll("/", "|")));
  }

  named(id: string | undefined): Model {
    if (id === undefined) {
      const remedy =
        this.patterns.length > 0
          ? `Give model, as one of ${this.patterns.join(", ")}`
          : "Start the server with -m provider/model, or set model in the tenant's settings";
      throw new Refusal("not-configured", `This tenant has no default model. ${remedy}.`);
    }
    // An endpoint belongs to its provider: another provider's key must not be sent there.
    const isUsualProvider = id.split("/")[0] === this.names[0]?.split("/")[0];
    const baseUrl = isUsualProvider ? this.defaults.baseUrl : undefined;
    try {
      const model = this.made.get(id) ?? createModel(id, { env: this.env, baseUrl });
      if (this.made.size < MOST_MODELS_KEPT) this.made.set(id, model);
      return model;
    } catch (error) {
      throw error instanceof LegatoError ? new Refusal("not-configured", error.message) : error;
    }
  }
}
