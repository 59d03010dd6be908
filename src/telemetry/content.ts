import type { Attributes } from "@opentelemetry/api";
import type { JsonObject } from "../core/json.ts";
import type { UserPart } from "../core/model.ts";
import { head } from "../core/text.ts";
import { GEN_AI } from "./conventions.ts";

const SHORTEST_CUT = 16;

/** The only way by which content gets into a span. With no limit it lets none through. */
export class Content {
  constructor(private readonly limit: number | undefined) {}

  text(text: string | undefined): string | undefined {
    return this.limit === undefined || text === undefined ? undefined : cut(text, this.limit);
  }

  instructions(system: string | undefined): Attributes {
    return system ? this.attribute(GEN_AI.instructions, [{ type: "text", content: system }]) : {};
  }

  /** Images are left out. */
  input(given: UserPart[]): Attributes {
    const parts = given.flatMap((part): JsonObject[] => {
      if (part.type === "text") return [{ type: "text", content: part.text }];
      return part.type === "result" ? [{ type: "tool_call_response", id: part.id, response: part.text }] : [];
    });
    return parts.length > 0 ? this.attribute(GEN_AI.input, [{ role: "user", parts }]) : {};
  }

  /** A call's arguments are on its own span. */
  output(text: string | undefined, calls: { id: string; name: string }[] = []): Attributes {
    const parts = [
      ...(text ? [{ type: "text", content: text }] : []),
      ...calls.map((call) => ({ type: "tool_call", ...call })),
    ];
    return parts.length > 0 ? this.attribute(GEN_AI.output, [{ role: "assistant", parts }]) : {};
  }

  arguments(args: JsonObject | undefined): Attributes {
    return args ? this.attribute(GEN_AI.arguments, args) : {};
  }

  result(observation: string | undefined): Attributes {
    return observation === undefined ? {} : this.attribute(GEN_AI.result, { content: observation });
  }

  /** Long strings inside it are cut until it fits, so that it stays JSON. If it still does not, it is left out. */
  private attribute(name: string, value: object): Attributes {
    const { limit = 0 } = this;
    for (let most = limit; most >= SHORTEST_CUT; most = Math.floor(most * 0.75)) {
      const json = JSON.stringify(value, (_key, inner) => (typeof inner === "string" ? cut(inner, most) : inner));
      if (json.length <= limit) return { [name]: json };
    }
    return {};
  }
}

function cut(text: string, length: number): string {
  return text.length > length ? `${head(text, length - 1)}…` : text;
}
