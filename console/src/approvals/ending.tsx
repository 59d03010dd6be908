import { type Answers, ApiError, type WaitingApproval } from "../../../src/client/index.ts";
import { useAccount } from "../account.ts";
import { type Loaded, messageOf } from "../requests.ts";
import { Note } from "../ui/states.tsx";

export type Question = Answers["Question"];
type Origin = WaitingApproval["origin"];
/** The answer that the signed-in user gave. */
export type Given = "approval" | "denial" | "withdrawal";

/** What became of a question that no longer waits, and whether the user's own answer counted. */
export function Ending(props: { origin: Origin; closed: Loaded<Question | undefined>; given?: Given; error: unknown }) {
  const { me } = useAccount();
  const { origin, closed, given, error } = props;
  const question = closed.data;
  const counted = question?.answers.some(
    ({ by, decision }) =>
      by.toLowerCase() === me.user.toLowerCase() && decision === (given === "approval" ? "allow" : "deny"),
  );
  const isLate = error instanceof ApiError && error.code === "not-waiting";
  const didNotCount = given !== undefined && (question ? !counted : error !== undefined);
  const unknown =
    closed.error === undefined
      ? "Finding out what became of it…"
      : `Its answer cannot be read. ${messageOf(closed.error)}`;
  return (
    <div class="ending" role={didNotCount ? "alert" : "status"}>
      {didNotCount ? (
        <Note tone="bad">
          <strong>Your {given} did not count.</strong> {error !== undefined && !isLate && `${messageOf(error)} `}
          {question ? endingOf(question, origin) : unknown}
        </Note>
      ) : (
        <p>{question ? endingOf(question, origin) : unknown}</p>
      )}
    </div>
  );
}

function endingOf({ status, answers, outcome, isReplaced }: Question, origin: Origin): string {
  const who = (given: "allow" | "deny") =>
    [...new Set(answers.flatMap(({ by, decision }) => (decision === given ? by : [])))].join(" and ");
  const answer = {
    waiting: "It still waits for an answer.",
    approved: `${who("allow")} approved it.`,
    denied: `${who("deny")} denied it.`,
    withdrawn: `${who("deny")} withdrew it.`,
    expired: "The question expired.",
    closed: "The question was closed without an answer that settled it.",
  }[status];
  if (isReplaced) return `${answer} The call then asked another question.`;
  const next =
    origin === "model" ? "The call has not finished yet." : `It runs when the ${origin} makes the call again.`;
  if (outcome === undefined) return status === "approved" ? `${answer} ${next}` : answer;
  if (outcome === "ok") return `${answer} The call ran.`;
  if (outcome === "failed") return `${answer} The call failed.`;
  if (outcome === "unknown") return `${answer} Nobody knows yet whether the call took effect.`;
  return `${answer} The call was ${outcome === "denied" ? "refused" : outcome}.`;
}
