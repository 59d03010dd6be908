import { createPolicy } from "../../src/policy/index.ts";
import { policyLayers } from "../../src/settings/index.ts";

export const CONFINED = { confined: true, overlay: true };
export const NO_OVERLAY = { confined: true, overlay: false };
export const CHOSEN = { confined: false, chose: true, why: "The sandbox is off." };
export const BROKEN = { confined: false, chose: false, why: "bwrap is missing. Install bubblewrap." };

const onPaths =
  (tool: string, risk: string, kind: string) =>
  (path: string, more = {}) => ({ tool, risk, effects: [{ kind, path }], args: { path }, ...more });
export const writing = onPaths("write_file", "write", "write");
export const reading = onPaths("read_file", "read", "read");
export const deleting = onPaths("delete_file", "write", "delete");
export const running = (command: string, direct = false) => ({
  tool: "run_command",
  risk: "execute",
  effects: [{ kind: "command", command, direct }],
  args: { command },
});
export const fetching = (host: string) => ({
  tool: "fetch_url",
  risk: "network",
  effects: [{ kind: "network", host }],
});
export const calling = (tool: string, args = {}, more = {}) => ({ tool, risk: "critical", effects: [], args, ...more });
export const changing = (command: string, ...paths: string[]) => ({
  ...running(command),
  phase: "changes",
  risk: "write",
  effects: paths.map((path) => ({ kind: "write", path })),
});

/** A policy from the library's options, with grants and totals that the test can change. */
export function policyOf(options = {}, { confinement = CONFINED, files = {}, ...setup } = {}) {
  const policy = createPolicy({
    mode: options.mode ?? "ask",
    layers: policyLayers(options),
    authorize: options.authorize,
    confinement: async () => confinement,
    readFile: (path) => files[path],
    shell: "posix",
    ...setup,
  });
  const [grants, totals] = [[], {}];
  const judge = (call) =>
    policy.judge({
      phase: "call",
      session: "s1",
      args: {},
      principal: {},
      context: undefined,
      grants: async () => grants,
      total: async (name) => totals[name] ?? 0,
      ...call,
    });
  return {
    ...policy,
    grants,
    totals,
    judge,
    decide: async (...calls) => (await Promise.all(calls.map(judge))).map(({ decision }) => decision).join(" "),
    /** Answers "always". */
    async grant(call) {
      const { offer } = await judge(call);
      grants.push(JSON.parse(JSON.stringify(offer)));
      return offer;
    },
  };
}
