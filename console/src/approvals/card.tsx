import { useState } from "preact/hooks";
import { ApiError, type WaitingApproval } from "../../../src/client/index.ts";
import { useAccount } from "../account.ts";
import { moment, originText } from "../format.ts";
import { useLoad } from "../requests.ts";
import { linkTo } from "../routes.ts";
import { Targets } from "../session/targets.tsx";
import { Diff, HiddenWarning, isDiff } from "../ui/diff.tsx";
import { Code, Literal } from "../ui/literal.tsx";
import { When } from "../ui/page.tsx";
import { Badge, Note } from "../ui/states.tsx";
import { Approvers } from "./approvers.tsx";
import { Decision } from "./decision.tsx";

/** How often a closed question is asked about: until its call has ended, and then in case its session is erased. */
const POLL_MS = { going: 1000, ended: 30_000 };

interface CardProps {
  approval: WaitingApproval;
  /** It is no longer among the questions that wait. */
  isGone: boolean;
  onDecided(): void;
}

export function ApprovalCard({ approval, isGone, onDecided }: CardProps) {
  const { client, may } = useAccount();
  const { session, call, tool, id, risk, preview, args, findings, expiresAt, access } = approval;
  const [hasEnded, setEnded] = useState(false);
  async function loadEnding() {
    const question = isGone ? await client.question(session, call, id) : undefined;
    setEnded(question?.outcome !== undefined || question?.isReplaced === true);
    return question;
  }
  const closed = useLoad(loadEnding, String(isGone), isGone ? POLL_MS[hasEnded ? "ended" : "going"] : undefined);
  const isErased = closed.error instanceof ApiError && closed.error.code === "erased";
  if (isErased) return <Note>Session {session} has been erased, and its question with it.</Note>;

  const reach = approval.effects.map((effect) =>
    "path" in effect ? effect.path : "host" in effect ? effect.host : effect.command,
  );
  const [target, argsText] = [[...new Set(reach)].join(", "), JSON.stringify(args, null, 2)];
  return (
    <article
      class={isGone ? "card approval closed" : "card approval"}
      aria-label={`Approval of ${call}`}
      tabIndex={-1}
      data-item
    >
      <header>
        <div class="row">
          <h3 class="grow">
            {tool} <Literal text={target} />
          </h3>
          <Badge tone={risk === "critical" ? "bad" : "warn"}>{risk}</Badge>
        </div>
        <p class="small muted">
          {approval.workspace === null ? (
            "No workspace"
          ) : (
            <>
              Workspace <strong>{approval.workspace}</strong>
            </>
          )}
          {" · "}
          {access ? (
            <a href={linkTo(["sessions", session, call])}>
              {call} of {session}
            </a>
          ) : (
            `${call} of ${session}`
          )}
          {approval.origin === "model" ? approval.user && ` · for ${approval.user}` : ` · from ${originText(approval)}`}{" "}
          · <When at={approval.requestedAt} /> · question <code>{id}</code>
          {expiresAt !== undefined && ` · expires ${moment(expiresAt)}`}
        </p>
      </header>
      <div class="stack padded">
        <p>
          <bdi>{approval.reason}</bdi> <code class="chip">{approval.rule}</code>
        </p>
        {findings.length > 0 && (
          <Note tone="warn">
            <ul aria-label="Findings">
              {findings.map((finding) => (
                <li key={finding}>
                  <Literal text={finding} />
                </li>
              ))}
            </ul>
          </Note>
        )}
        <HiddenWarning text={`${target}\n${preview}`} />
        {isDiff(preview) ? <Diff text={preview} /> : preview.trim() !== "" && <Code text={preview} />}
        {argsText !== preview && (
          <details>
            <summary>Arguments</summary>
            <Code text={argsText} />
          </details>
        )}
        {approval.targets && approval.targets.length > 0 && (
          <details>
            <summary>Where its targets came from</summary>
            <Targets session={access ? session : undefined} targets={approval.targets} />
          </details>
        )}
        <Approvers approval={approval} />
      </div>
      <Decision
        approval={approval}
        mayWithdraw={may("member") && (access === "write" || access === "own")}
        closed={isGone ? closed : undefined}
        onDecided={onDecided}
      />
    </article>
  );
}
