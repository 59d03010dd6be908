import { sleep } from "../../core/clock.ts";
import { ToolError } from "../../core/errors.ts";
import type { ToolContext } from "../../core/tool.ts";
import type { AnyToolDefinition, ToolDefinition } from "../../tools/define-tool.ts";
import type { ToolAction } from "./history.ts";
import { ROOT, systemError } from "./memory-disk.ts";
import type { SimulatedProcess } from "./process.ts";
import type { Service } from "./scenario.ts";
import { schemaOf } from "./schema.ts";

export const LOOKUP = "lookup";
const TIMEOUT_MS = 8000;

/** `id` names the thing that the model wants done, however many calls it takes. */
type Order = { id: string; path?: string };

const ORDER = schemaOf<Order>({ id: { type: "string" }, path: { type: "string" } }, undefined, ["id"]);

/** The line that a service appends to the path that it declares. */
export function stampOf(id: string): string {
  return `${id}; stamped\n`;
}

/** The host's own tools: the scenario's services, and a slow read. Each logs what is done to it. */
export function hostTools(process: SimulatedProcess): AnyToolDefinition[] {
  return [...process.world.scenario.services.map((service) => serviceTool(process, service)), lookupTool(process)];
}

function serviceTool(process: SimulatedProcess, service: Service): ToolDefinition<Order> {
  const { world } = process;
  const { name, recovery, risk, feedback } = service;
  const log = logger(process, name);
  const networkDelay = (point: string) => process.wait(world.latency("toolMs"), `tool, ${point}`);

  function land(order: Order, context: ToolContext): void {
    if (recovery === "repeat" && world.servedKeys.has(context.idempotencyKey)) return;
    // A process that froze after storing its intent still sends the request when it wakes. Only for a `never` tool
    // does the runtime promise that this causes no second effect, so the other services refuse it.
    if (process.deposed && (recovery !== "never" || order.path)) throw new Error("The caller has been deposed.");
    if (order.path) stamp(process, order.id, `${ROOT}/${order.path}`);
    world.servedKeys.add(context.idempotencyKey);
    log("land", order, context);
  }

  async function execute(order: Order, context: ToolContext): Promise<string> {
    const weights = { fails: 2, busy: 2, "lost-request": 2, "lost-answer": 3, stalls: 1, "lands-and-stalls": 1 };
    const behaviour = world.goesWrong(1.5)
      ? world.random.weighted({ ...weights, "lands-late": order.path ? 0 : 1 })
      : "works";
    log("start", order, context, behaviour);
    await networkDelay("before its effect");
    if (behaviour === "fails") throw new Error("The order was declined.");
    if (behaviour === "busy") throw new ToolError("The service is busy.", { transient: true });
    if (behaviour === "lost-request") throw systemError("ECONNRESET", name);
    if (behaviour === "stalls") return stall(process, context);
    if (behaviour === "lands-late") await process.wait(TIMEOUT_MS + world.random.between(1, 2000));
    land(order, context);
    await networkDelay("after its effect");
    if (behaviour === "lost-answer") throw systemError("ECONNRESET", name);
    return behaviour === "lands-and-stalls" ? stall(process, context) : `${order.id} is done.`;
  }

  async function reconcile(order: Order, context: ToolContext): Promise<boolean> {
    await networkDelay("in reconcile");
    const [unsure, served] = [world.goesWrong(), world.servedKeys.has(context.idempotencyKey)];
    log("reconcile", order, context, unsure ? "unsure" : served ? "applied" : "not applied");
    if (unsure) throw new Error("The ledger cannot be reached.");
    return served;
  }

  async function undo(order: Order, context: ToolContext): Promise<void> {
    const behaviour = world.goesWrong() ? world.random.pick(["fails", "lost-answer"]) : "works";
    log("undo-start", order, context, behaviour);
    await networkDelay("before its undo");
    if (behaviour === "fails") throw new Error("It is too late to cancel.");
    log("undo", order, context);
    await networkDelay("after its undo");
    if (behaviour === "lost-answer") throw systemError("ECONNRESET", name);
  }

  return {
    name,
    description: "Places an order.",
    inputSchema: ORDER,
    recovery,
    risk,
    feedback,
    timeoutMs: TIMEOUT_MS,
    effects: ({ path }) => (path ? [{ kind: "write", path }] : []),
    execute,
    reconcile: recovery === "reconcile" ? reconcile : undefined,
    undo: service.offersUndo ? undo : undefined,
  };
}

function lookupTool(process: SimulatedProcess): ToolDefinition<Order> {
  const log = logger(process, LOOKUP);
  return {
    name: LOOKUP,
    description: "Looks an order up.",
    inputSchema: ORDER,
    risk: "read",
    parallelSafe: true,
    recovery: "repeat",
    async execute(order, context) {
      log("start", order, context);
      await process.wait(process.world.latency("toolMs"), "tool, in a read");
      log("return", order, context);
      if (process.world.goesWrong()) throw new Error("There is no such order.");
      return "It is on its way.";
    },
  };
}

function logger(process: SimulatedProcess, tool: string) {
  return (action: ToolAction, { id, path }: Order, { call }: ToolContext, note?: string) => {
    if (process.state === "alive") process.log({ type: "tool", action, call, tool, id, path, note });
  };
}

/** Some tools give up when told to, and some never answer at all. */
async function stall({ world, clock }: SimulatedProcess, { signal }: ToolContext): Promise<never> {
  await sleep(clock, TIMEOUT_MS * 10, world.random.chance(0.5) ? signal : undefined);
  throw new Error("The request was abandoned.");
}

/** Writes to the disk directly, as a custom tool does, and flushes as a careful one would. */
function stamp({ world: { disk, cache } }: SimulatedProcess, id: string, path: string): void {
  const stat = disk.lstat(path);
  if (stat && (stat.kind !== "file" || (stat.mode & 0o200) === 0)) throw new Error("That is not a file to write to.");
  const old = stat ? disk.read(path, 0, stat.size) : new Uint8Array();
  if (stat) disk.unlink(path);
  disk.create(path, Buffer.concat([old, Buffer.from(stampOf(id))]), stat?.mode ?? 0o644);
  cache.flushAll();
}
