import type { WaitingApproval } from "../../../src/client/index.ts";
import { Note } from "../ui/states.tsx";

type Role = NonNullable<WaitingApproval["approverRoles"]>[number];

/** The role `self` is held only by the person whom the call acts for. */
function holdersOf({ role, approvers, user = "the run's user" }: Role): string {
  return role === "self" ? user : `${approvers > 1 ? `${approvers} people` : "someone"} with the role ${role}`;
}

/** Whose yes is still missing. */
export function awaited({ approverRoles = [] }: WaitingApproval): string {
  const missing = approverRoles.filter(({ approvers, approvedBy }) => approvedBy.length < approvers);
  return missing.map(holdersOf).join(", and ") || "an approver";
}

/** Nothing if any one approver will do. */
export function Approvers({ approval }: { approval: WaitingApproval }) {
  const { approvers, approvedBy, approverRoles = [] } = approval;
  if (approvers < 2 && approverRoles.length === 0) return null;
  const soFar = (names: string[]) => ` So far: ${names.join(", ") || "nobody"}.`;
  return (
    <Note>
      {approvers > 1 && (
        <p>
          It needs {approvers} different approvers.{soFar(approvedBy)}
        </p>
      )}
      {approverRoles.map((role) => (
        <p key={role.role}>
          It must be approved by <strong>{holdersOf(role)}</strong>.
          {role.approvedBy.length > 0 && soFar(role.approvedBy)}
        </p>
      ))}
    </Note>
  );
}
