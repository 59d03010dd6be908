import { resolve } from "node:path";
import type { Field } from "../../core/field.ts";
import { boundariesOf, listsOf } from "../../policy/boundaries.ts";
import { hostPatternProblem } from "../../policy/hosts.ts";
import { realPath } from "../../system/paths.ts";
import type { ServerGrant, ServerPolicy } from "../../workspace/sandbox/server/grant.ts";
import { printable } from "./printable.ts";

/** Keys that were surely meant to confine a server, but stand in the wrong place or are another client's. */
const ASTRAY = /sandbox|^(read|write|hosts)$/i;

/** The grant among a server's keys, if it has one. A `sandbox` with nothing after it grants nothing. */
export function checkGrant(server: Field, expand: (text: string, field: Field) => string): ServerGrant | undefined {
  const { sandbox, ...others } = Object.fromEntries(server.entries());
  for (const [key, field] of Object.entries(others)) {
    if (!ASTRAY.test(key) || field.value === false) continue;
    field.fail(`${printable(key, 40)} confines nothing here. Put read, write and hosts under the key sandbox.`);
  }
  if (!sandbox || sandbox.value === false) return undefined;
  const given = sandbox.value === null || sandbox.value === true ? {} : sandbox.keys(["read", "write", "hosts"]);
  const list = (field: Field | undefined, problemWith: (text: string) => string | undefined) => {
    const items = field?.items() ?? [];
    return (field?.texts() ?? []).map((written, index) => {
      const item = items[index] ?? sandbox;
      const text = expand(written, item);
      const problem = problemWith(text);
      return problem ? item.fail(`${JSON.stringify(printable(written, 80))} ${problem}.`) : text;
    });
  };
  return {
    read: list(given.read, pathProblem),
    write: list(given.write, pathProblem),
    hosts: list(given.hosts, hostPatternProblem),
  };
}

function pathProblem(path: string): string | undefined {
  if (path.trim() === "") return "is empty. Name a folder or a file";
  if (/\p{Cc}/u.test(path)) return "holds a control character. Remove it";
  return path.includes("*") ? "is a pattern. Name the folder itself, which grants all that is in it" : undefined;
}

/** A tool source that may start confined servers. */
export interface Confinable {
  /** A runtime says what its policy hides. Of several that share the source, the first counts. */
  confineBy?(policy: () => ServerPolicy): void;
}

/** For a source that no runtime has been given. */
export function builtInPolicy(folder: string): ServerPolicy {
  return { root: realPath(resolve(folder)), boundaries: boundariesOf("ask", [], listsOf([], [], false)) };
}

/** How a stdio server is confined, as a phrase for people. */
export function confinementOf(server: { sandbox?: ServerGrant }): string {
  if (!server.sandbox) return "not sandboxed: it runs with all your rights";
  const { read = [], write = [], hosts = [] } = server.sandbox;
  const part = (verb: string, items: string[]) => (items.length > 0 ? [`${verb} ${items.join(", ")}`] : []);
  const folders = [...part("reads", read), ...part("writes", write)];
  const parts = [...(folders.length > 0 ? folders : ["no folders"]), ...part("reaches", hosts)];
  return printable(`sandboxed: ${[...parts, ...(hosts.length > 0 ? [] : ["no network"])].join("; ")}`, 20_000);
}
