import { randomBytes } from "node:crypto";
import * as v from "valibot";
import { may } from "../../core/access.ts";
import { digest } from "../../core/digest.ts";
import { LegatoError } from "../../core/errors.ts";
import type { JournalRecord } from "../../core/journal/records.ts";
import { canonicalJson, type JsonObject } from "../../core/json.ts";
import { checkRunSecrets, checkSecretsGiven } from "../../core/secrets.ts";
import { checkSessionId } from "../../core/session/hold.ts";
import { isChild } from "../../core/task-ids.ts";
import { GENERATED } from "../../gateway/sessions.ts";
import { MOST_RUN_TOOLS } from "../../runtime/run-scope.ts";
import { readAttachments } from "../../workspace/attachments.ts";
import { openWorkspace } from "../../workspace/index.ts";
import type { RunAccepted, RunRequest } from "../api.ts";
import type { IdempotencyKey } from "../control/idempotency.ts";
import { attachmentsOf, type Choices, credentialsOf, type Message } from "../control/queue-entry.ts";
import { type Call, route } from "../http/route.ts";
import { checkRolesKept, checkStaff } from "../identity/caller.ts";
import { checkContext, checkInstructions } from "../identity/service-keys.ts";
import { Refusal } from "../refusal.ts";
import { acceptedOf } from "../runs/queue.ts";
import { openCallsOf, progressOf } from "../runs/run-progress.ts";
import { checkIdle, checkNotStopped, type Held, ownSession } from "./access.ts";
import { checkChoices, checkRunTools, earlierChoices } from "./choices.ts";
import { CHOICES, CONTEXT, described, jsonObject, SECRETS, text, words, workspaceName } from "./fields.ts";
import { checkOutputSchema } from "./output-schema.ts";

const MOST_ATTACHMENTS = 50;
/** They would replace the tenant's own in its tools, and mask whatever they match on an approver's card. */
const SEND_SECRETS = "send secrets";
const KEEPS_WORKSPACE = "A session keeps its workspace. Leave workspace out, or start a new session.";
const LONGEST_STEER_CHARS = 100_000;
const LONGEST_INSTRUCTIONS_CHARS = 100_000;

const attachment = v.union(
  [
    v.strictObject({ name: text(300), text: v.string() }),
    v.strictObject({
      name: text(300),
      data: v.pipe(v.string(), v.regex(/^[A-Za-z0-9+/]*={0,2}$/), v.description("Base64.")),
    }),
  ],
  "An attachment is { name, text }, or { name, data } in base64",
);

export const RUN_FIELDS = {
  prompt: words,
  session: described(text(128), "The session to continue, or to start under this id."),
  workspace: described(
    v.nullable(workspaceName),
    'Default "default", if the tenant has workspaces. With null there are no file or shell tools.',
  ),
  ...CHOICES,
  attachments: v.optional(v.pipe(v.array(attachment), v.maxLength(MOST_ATTACHMENTS))),
  output: described(jsonObject, "A JSON Schema for the final answer."),
  dryRun: described(v.boolean(), "Stage every change, to be reviewed."),
  tools: described(
    v.pipe(v.array(text(200)), v.maxLength(MOST_RUN_TOOLS)),
    "Names and globs of the tenant's tools that this run has. By default, all.",
  ),
  instructions: described(text(LONGEST_INSTRUCTIONS_CHARS), "Follows the tenant's in the system prompt, for this run."),
  secrets: SECRETS,
  context: CONTEXT,
};
const runRequest = v.strictObject(RUN_FIELDS) as v.GenericSchema<unknown, RunRequest>;

export const runRoutes = [
  route({
    name: "startRun",
    method: "POST",
    path: "/runs",
    summary: "Start a run",
    roles: ["member"],
    headers: { "Idempotency-Key": "The same request with the same key, within a day, gives the same run." },
    body: runRequest,
    returns: "RunAccepted",
    status: 202,
    handle: start,
  }),
  route({
    name: "resume",
    method: "POST",
    path: "/sessions/{session}/resume",
    summary: "Carry a stopped run on, with its earlier choices unless others are given",
    roles: ["member"],
    body: v.strictObject({ ...CHOICES, secrets: SECRETS, context: CONTEXT }),
    returns: "RunAccepted",
    status: 202,
    handle: resume,
  }),
  route({
    name: "steer",
    method: "POST",
    path: "/sessions/{session}/steer",
    summary:
      "Say something to a run that is going or parked. Calls that have not started are skipped, unless they wait for approval",
    roles: ["member"],
    body: v.strictObject({ text: v.pipe(words, v.maxLength(LONGEST_STEER_CHARS)) }),
    returns: "Ok",
    status: 202,
    handle: steer,
  }),
  route({
    name: "cancel",
    method: "POST",
    path: "/sessions/{session}/cancel",
    summary: "Stop a run. The call that is running may finish, and no other starts",
    roles: ["member"],
    returns: "Ok",
    status: 202,
    handle: cancel,
  }),
];

/** `messageId` is the id that a chat's client gave the words. */
export function steer(call: Call<{ text: string }>, messageId?: string) {
  const { user: by, roles, key, via } = call.caller;
  return send(call, { kind: "steer", messageId, by, via, roles, key: key?.id, text: call.body.text });
}

export function cancel(call: Call<unknown>) {
  return send(call, { kind: "cancel", by: call.caller.user, via: call.caller.via });
}

export async function start(call: Call<RunRequest>, messageId?: string): Promise<RunAccepted> {
  const { store, control, queue, tenant, principal, body } = call;
  const {
    session: id,
    workspace,
    prompt,
    attachments,
    output,
    dryRun,
    tools,
    instructions,
    secrets,
    context,
    ...choices
  } = body;
  checkContext(call.caller, context);
  checkInstructions(call.caller, instructions);
  if (secrets) checkStaff(call.caller, SEND_SECRETS);
  checkRunSecrets(secrets);
  const idempotency = idempotencyKeyOf(call);
  const repeat = idempotency && (await control.runQueue.repeatOf(tenant.name, idempotency));
  if (repeat) return acceptedOf(repeat, 0);

  const earlier = id === undefined ? undefined : await sessionToContinue(call, id);
  await checkNotStopped(call);
  const input = { prompt, attachments, output, dryRun, tools, instructions, messageId };
  readAttachments(attachmentsOf(input), undefined);
  if (output) checkOutputSchema(output);
  if (earlier && workspace !== undefined && (workspace ?? undefined) !== tenant.workspaces.nameOf(earlier.info))
    throw new Refusal("conflict", KEEPS_WORKSPACE);
  // A session keeps the mode that was chosen for it, which is never looser than the tenant's.
  const { model, flow, mode } = earlier ? await earlierChoices(call, earlier) : choices;
  const kept = { ...(model && { model }), ...(flow && { flow }), ...(mode && { mode }) };
  const key = { tenant: tenant.name, session: id ?? randomBytes(8).toString("hex") };
  const sealedSecrets = call.vault.seal(key, { secrets, context });
  const spec = { principal, key: call.caller.key?.id, sealedSecrets, input, choices: { ...kept, ...choices } };
  const earlierRoot = earlier && tenant.workspaces.rootOf(earlier.info);
  await checkChoices(call, spec.choices, earlierRoot);
  const root = earlier ? earlierRoot : await tenant.workspaces.open(workspace, principal);
  if (tools) await checkRunTools(call, { tools, choices: spec.choices }, root);

  const folder = root === undefined ? undefined : openWorkspace(root);
  const info = await store.createSession(
    key,
    folder ? { id: folder.id, root: folder.root } : null,
    Date.now(),
    call.caller.user,
  );
  // Another request may have started a session of this id meanwhile.
  const held = earlier ?? (id === undefined ? undefined : await sessionToContinue(call, id));
  if (!earlier && info.workspace?.id !== folder?.id) throw new Refusal("conflict", KEEPS_WORKSPACE);
  const entry = { ...key, spec, run: (held?.last?.facts.run ?? 0) + 1, afterSeq: held?.info.seq ?? info.seq };
  let accepted: RunAccepted | undefined;
  let mayBeStored = false;
  try {
    accepted = await queue.admit(tenant, entry, idempotency);
    return accepted;
  } catch (error) {
    // If the database's answer was lost, the entry may be there all the same.
    mayBeStored = !(error instanceof Refusal);
    throw error;
  } finally {
    if (!held && !mayBeStored && accepted?.session !== key.session) await store.deleteSession(key);
  }
}

/** Nothing, if the id is free. */
async function sessionToContinue(call: Call<unknown>, id: string): Promise<Held | undefined> {
  const info = await call.store.findSession({ tenant: call.tenant.name, session: checkSessionId(id) });
  if (info && !may(call.principal, "read", info))
    throw new LegatoError("unknown-session", `You have no session ${id}, and cannot start one with that id.`);
  if (info || isChild(id)) return ownSession(call, id);
  // The gateway's ids can be worked out, so a member could otherwise take a colleague's.
  if (id.startsWith(GENERATED))
    throw new Refusal("bad-request", `Session ids that start with ${GENERATED} are the MCP gateway's. Choose another.`);
  return undefined;
}

export async function resume(call: Call<Choices & Pick<RunRequest, "secrets" | "context">>): Promise<RunAccepted> {
  const { store, queue, vault, tenant } = call;
  const { secrets, context: fresh, ...body } = call.body;
  checkContext(call.caller, fresh);
  if (secrets) checkStaff(call.caller, SEND_SECRETS);
  const held = await ownSession(call);
  const { info, last } = held;
  checkIdle(held);
  await checkNotStopped(call);
  const end = (await store.lastRecord(info, ["run.started", "run.resumed", "run.ended"])) as JournalRecord | undefined;
  const due = end?.type === "run.ended" ? (await openCallsOf(store, info)).due : undefined;
  const isOver = end?.type === "run.ended" && (end.facts.status === "done" || end.content.error?.code === "parked");
  if (!last || (isOver && !due)) throw new Refusal("conflict", "The session has nothing to resume. Start a run in it.");
  if (!due) checkRolesKept(call.caller, last.facts.principal);
  // A parked entry still holds the run's secrets.
  const sealed = held.entry && credentialsOf(held.entry)[due?.run ?? held.entry.run]?.sealedSecrets;
  const hadContext = due ? due.hasContext : last.facts.setup?.hasContext;
  const kept = secrets && (fresh || !hadContext) ? {} : vault.open(info, sealed);
  const [given, context] = [checkRunSecrets(secrets ?? kept.secrets), fresh ?? kept.context];
  if (hadContext && !context)
    throw new Refusal(
      "bad-request",
      "The run had a context, which is no longer kept. A service key must send it again.",
    );
  checkSecretsGiven(info.session, due ? due.secrets : last.facts.setup?.secrets, Object.keys(given));
  const choices = { ...(await earlierChoices(call, held)), ...body };
  await checkChoices(call, choices, tenant.workspaces.rootOf(info));
  return queue.admit(tenant, {
    ...keyOf(held),
    run: last.facts.run + (due ? 1 : 0),
    afterSeq: info.seq,
    spec: {
      principal: due?.principal ?? last.facts.principal,
      followsUp: due?.id,
      key: call.caller.key?.id,
      sealedSecrets: vault.seal(info, { secrets: given, context }),
      choices,
      resumedBy: call.caller.user,
      resumedVia: call.caller.via,
    },
  });
}

async function send(call: Call<unknown>, message: Message) {
  const held = await ownSession(call);
  if (message.kind === "steer") {
    await checkNotStopped(call);
    checkRolesKept(call.caller, held.entry?.spec.principal);
  }
  if (
    message.kind === "cancel" &&
    held.entry?.state === "parked" &&
    (await progressOf(call.store, held.entry)).is === "ended"
  )
    throw new Refusal("conflict", "The session has no run going. To stop a call that waits for approval, withdraw it.");
  if (await call.queue.post(keyOf(held), message)) return { ok: true } as const;
  throw new Refusal("conflict", "The session has no run going.");
}

function keyOf({ info: { tenant, session } }: Held) {
  return { tenant, session };
}

/** An idempotency key is scoped to its user, so that one user cannot learn or block another's. */
function idempotencyKeyOf({ header, caller, body }: Call<RunRequest>): IdempotencyKey | undefined {
  const given = header("idempotency-key");
  if (given === undefined) return undefined;
  if (!/^[ -~]{1,255}$/.test(given))
    throw new Refusal("bad-request", "Idempotency-Key must be 1 to 255 ASCII characters.");
  // A hash of a secret could be guessed at, and a retry may well carry a fresher token.
  const { secrets, context } = body;
  const asked = {
    ...body,
    ...(secrets && { secrets: Object.keys(secrets).sort() }),
    ...(context && { context: Object.keys(context).sort() }),
  };
  return { key: JSON.stringify([caller.user, given]), request: digest(canonicalJson(asked as unknown as JsonObject)) };
}
