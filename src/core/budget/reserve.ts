import { userDigest } from "../access.ts";
import { sleep } from "../clock.ts";
import { ToolError } from "../errors.ts";
import { StoreLock } from "../executor/locks.ts";
import type { RunError } from "../journal/conversation-records.ts";
import { added, NOTHING_SPENT, type Spend } from "../journal/spending.ts";
import { dollars, ratesFor, roundedCost } from "../price.ts";
import { grouped, plural } from "../text.ts";
import type { Principal } from "../tool.ts";
import type { Spender } from "./budget.ts";
import { MOST_OUTPUT_TOKENS, type Need, type Reservation, type SpendLimit } from "./budget.ts";
import { type DailySpend, dailySpend, payerOf, reservedRows } from "./daily.ts";

/** The least output limit that every provider accepts. */
const LEAST_OUTPUT_TOKENS = 16;
/** One request takes no more of what a shared budget has left, so that other runs, or a crash, do not leave it all held. */
const SHARE_OF_THE_REST = 0.25;
/** Unless that would leave it less output than this. */
const USEFUL_OUTPUT_TOKENS = 4096;
/** Room that other requests hold is waited for, since most of it comes back. One this old has probably crashed. */
const LONGEST_WAIT_MS = 300_000;

const NO_DAY: DailySpend = { spent: NOTHING_SPENT, reserved: NOTHING_SPENT };

/** `Budget.reserve`, under these limits. */
export async function reserve(
  limits: SpendLimit[],
  session: Spender & { suspend?: AbortSignal },
  need: Need,
  start: (reservation: Reservation) => void,
): Promise<RunError | undefined> {
  const { journal, store, lease, clock, signal } = session;
  const daily = limits.filter(({ scope }) => scope === "day");
  const [isTenants, isUsers] = [daily.some(({ perUser }) => !perUser), daily.some(({ perUser }) => perUser)];
  const [isShared, payer] = [daily.length > 0, payerOf(session)];
  // With budgets for each user alone, users need not wait for one another.
  const lock = new StoreLock(session, `spend:${lease.tenant}${isTenants ? "" : `:${userDigest(payer)}`}`);
  const giveUpAt = clock.now() + LONGEST_WAIT_MS;
  for (let waitMs = 25; ; waitMs = Math.min(waitMs * 2, 500)) {
    try {
      if (isShared) await journal.commit().then(() => lock.take());
      const ofTenant = isTenants ? await dailySpend(store, lease.tenant, clock.now()) : NO_DAY;
      const ofUser = isUsers ? await dailySpend(store, lease.tenant, clock.now(), payer) : NO_DAY;
      const dayUnder = (limit?: SpendLimit) => (limit?.perUser ? ofUser : ofTenant);
      const inTree = heldByRelatives(session);
      const rooms = limits.map((limit) => roomUnder(limit, session, { day: dayUnder(limit), inTree }, need));
      const least = Math.min(LEAST_OUTPUT_TOKENS, need.outputTokens ?? Infinity);
      const short = rooms.find(({ alone }) => alone < least);
      if (short) return refusal(short, need, session.principal);

      const held = rooms.find(
        ({ alone, now }) => now < Math.min(alone, USEFUL_OUTPUT_TOKENS, need.outputTokens ?? Infinity),
      );
      const day = dayUnder(held?.limit);
      const isOfTheDay = held?.limit.scope === "day";
      const mayWait = clock.now() < Math.min(giveUpAt, isOfTheDay ? (day.reservedAt ?? 0) + LONGEST_WAIT_MS : Infinity);
      if (held && !mayWait && held.now < least)
        return refusal(held, need, session.principal, isOfTheDay ? day.reserved : inTree);
      if (!held || !mayWait) {
        const allowance = Math.min(...rooms.map(({ share }) => share));
        const output = Math.min(allowance, need.outputTokens ?? MOST_OUTPUT_TOKENS);
        start({
          allowance: Number.isFinite(allowance) ? allowance : undefined,
          ledger: isShared ? reservedRows(session, worstCase(need, output)) : undefined,
        });
        await journal.commit();
        return undefined;
      }
    } catch (error) {
      if (!(error instanceof ToolError)) throw error;
      return { code: "budget", message: "Another run has held the lock on today's budget for too long." };
    } finally {
      await lock.release();
    }
    if (waitMs === 400 && isShared) {
      session.emit({
        type: "notice",
        kind: "waiting",
        message: "Waiting: other runs hold the rest of today's budget.",
      });
    }
    await sleep(clock, waitMs, signal);
    if (signal.aborted || session.suspend?.aborted)
      return { code: "stopped", message: "The run stopped while it waited for room." };
  }
}

/** As if nothing came from the cache, and all of it were written there. */
function worstCase({ inputTokens, price }: Need, outputTokens: number): Spend {
  const { input = 0, cacheWrite = 0, output = 0 } = price ? ratesFor(price, inputTokens) : {};
  const millionths = inputTokens * Math.max(input, cacheWrite) + outputTokens * output;
  return { tokens: inputTokens + outputTokens, cost: roundedCost(millionths / 1e6) };
}

/** In output tokens: what would fit `alone`, what fits `now` beside other requests, and this one's `share` of that. */
interface Room {
  limit: SpendLimit;
  spent: number;
  alone: number;
  now: number;
  share: number;
}

/** The most that the requests which the tree's other agents have under way could come to. */
function heldByRelatives({ relatives }: Spender): Spend {
  return (relatives?.() ?? []).reduce((sum, { conversation: { round, tokenScale } }) => {
    if (!round || round.end) return sum;
    const need = { inputTokens: Math.ceil(round.estimate * tokenScale), price: round.price };
    return added(sum, worstCase(need, Math.min(round.allowance ?? Infinity, MOST_OUTPUT_TOKENS)));
  }, NOTHING_SPENT);
}

function roomUnder(limit: SpendLimit, session: Spender, others: { day: DailySpend; inTree: Spend }, need: Need): Room {
  const { scope, measure, most } = limit;
  const relatives = session.relatives?.() ?? [];
  const spentBy = ({ conversation }: Spender) =>
    (scope === "run" ? conversation.run : conversation)?.spending.total ?? NOTHING_SPENT;
  const [spent, reserved] =
    scope === "day"
      ? [others.day.spent, others.day.reserved]
      : [[session, ...relatives].map(spentBy).reduce(added), others.inTree];
  const perToken = measure === "tokens" ? 1 : need.price ? ratesFor(need.price, need.inputTokens).output / 1e6 : 0;
  const outputFor = (used: number) => {
    const left = roundedCost(most - used - worstCase(need, 0)[measure]);
    return left < 0 ? 0 : perToken === 0 ? Infinity : Math.floor(left / perToken + 1e-6);
  };
  const alone = outputFor(spent[measure]);
  if (scope !== "day" && relatives.length === 0)
    return { limit, spent: spent[measure], alone, now: alone, share: alone };
  const now = outputFor(spent[measure] + reserved[measure]);
  const share = Math.min(now, Math.max(USEFUL_OUTPUT_TOKENS, Math.floor(now * SHARE_OF_THE_REST)));
  return { limit, spent: spent[measure], alone, now, share };
}

function refusal({ limit, spent }: Room, need: Need, { via }: Principal, reserved?: Spend): RunError {
  const { scope, measure, most, code, source, perUser } = limit;
  // An end user is not told what everyone else has spent.
  if (via && scope === "day" && !perUser) return { code, message: "Today's budget has no room." };
  const amount = measure === "cost" ? dollars : grouped;
  const whose = { run: "The run's", session: "The session's", day: perUser ? "This user's daily" : "Today's" }[scope];
  const size = measure === "cost" ? dollars(most) : plural(most, "token");
  const held = reserved ? `, ${amount(reserved[measure])} is held by requests that have not ended` : "";
  const next = amount(worstCase(need, LEAST_OUTPUT_TOKENS)[measure]);
  return {
    code,
    message: `${whose} budget of ${size} (${source}) has no room: ${amount(spent)} is spent${held}, and the next request may need ${next}.`,
  };
}
