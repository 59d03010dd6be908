import * as v from "valibot";
import { checkedAnswer, type WaitingElicitation } from "../../core/elicitation.ts";
import { readState } from "../../core/journal/checkpoint.ts";
import type { Facts } from "../../core/journal/records.ts";
import type { SessionKey } from "../../core/store.ts";
import { isDamageOrErasure } from "../../trace/reading.ts";
import type { InboxMessage } from "../control/queue-entry.ts";
import { type Call, route, sessionOf } from "../http/route.ts";
import { Refusal } from "../refusal.ts";
import { described, jsonObject } from "./fields.ts";

export const elicitationRoutes = [
  route({
    name: "listElicitations",
    method: "GET",
    path: "/elicitations",
    summary: "List the questions that MCP servers have put to the caller, during the caller's own calls",
    returns: "Elicitations",
    async handle(call) {
      const elicitations: WaitingElicitation[] = [];
      for (const session of await sessionsThatAsked(call)) {
        const waiting = await waitingIn(call, { tenant: call.tenant.name, session }).catch((error) => {
          if (!isDamageOrErasure(error)) throw error;
          return [];
        });
        elicitations.push(...waiting);
      }
      return { elicitations: elicitations.sort((a, b) => a.expiresAt - b.expiresAt) };
    },
  }),
  route({
    name: "answerElicitation",
    method: "POST",
    path: "/sessions/{session}/calls/{call}/elicitations/{number}",
    summary: "Answer an MCP server's question. Only the user whom the call acts for can",
    roles: ["member"],
    body: v.strictObject({
      action: v.picklist(["accept", "decline", "cancel"]),
      content: described(jsonObject, "The values of a form. A field that is left out gets its default."),
    }),
    returns: "Ok",
    status: 202,
    async handle(call) {
      const { params, caller, queue } = call;
      const info = await sessionOf(call, undefined, "write");
      const question = (await waitingIn(call, info)).find(
        (waiting) => waiting.call === params.call && String(waiting.number) === params.number,
      );
      const answered = question && {
        call: question.call,
        number: question.number,
        answer: checkedAnswer(question, call.body),
      };
      if (answered && (await queue.post(info, { kind: "elicitation", by: caller.user, ...answered })))
        return { ok: true } as const;
      throw new Refusal("not-waiting", "No such question waits for you. It may have been answered or withdrawn.");
    },
  }),
];

/** Reads only facts, and only of runs that are going, since every open console asks this every few seconds. */
async function sessionsThatAsked({ control, store, tenant, caller }: Call): Promise<string[]> {
  const entries = await control.runQueue.states(tenant.name);
  const sessions = entries.flatMap(({ session, state }) => (state === "active" ? session : []));
  if (sessions.length === 0) return [];
  const asked = await store.scan({ tenant: tenant.name, sessions, types: ["elicitation.requested"], latest: true });
  return asked.flatMap(({ session, facts }) => {
    const { user, expiresAt } = facts as Facts<"elicitation.requested">;
    return user === caller.user && expiresAt > Date.now() ? session : [];
  });
}

async function waitingIn({ control, store, caller }: Call<unknown>, key: SessionKey): Promise<WaitingElicitation[]> {
  // The inbox first, since an answer leaves it only once the journal has it.
  const inbox = await control.runQueue.inbox(key);
  const open = await readState(store, key, ({ calls }) => [...calls.open].flatMap((call) => call.elicitation ?? []));
  return open.flatMap(({ call, tool, number, user, expiresAt, question }) => {
    const isAnswer = (message: InboxMessage) =>
      message.kind === "elicitation" && message.call === call && message.number === number;
    if (user !== caller.user || expiresAt <= Date.now() || inbox.some(isAnswer)) return [];
    return { ...question, session: key.session, call, tool, number, expiresAt };
  });
}
