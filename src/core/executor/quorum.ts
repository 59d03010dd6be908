import type { Approval } from "../policy.ts";
import { type ApproverRole, SELF } from "../roles.ts";
import type { Principal } from "../tool.ts";

/** Who must say yes to a question. */
export interface Terms {
  approvers: number;
  approverRoles?: ApproverRole[];
  barred?: string[];
}

/** A question's terms, with who has said yes so far. */
export type Quorum = Pick<Approval, "approvers" | "approvedBy" | "approverRoles" | "barred">;

export interface Answerer {
  by: string;
  roles?: string[];
}

export function answererOf({ user = "", roles }: Principal): Answerer {
  return { by: user, roles };
}

/** A person counts once, however their name is capitalised. */
const isAmong = (names: string[], by: string) => names.some((name) => name.toLowerCase() === by.toLowerCase());

/** The roles of this person that the question names. */
export function rolesAskedOf({ approverRoles = [] }: Partial<Terms>, { by, roles }: Answerer): string[] {
  const has = ({ role, user }: ApproverRole) =>
    role === SELF ? user === by : Array.isArray(roles) && roles.includes(role);
  return approverRoles.filter(has).map(({ role }) => role);
}

/** Whether this person's yes is one that the question wants. */
export function counts(terms: Terms, answerer: Answerer): boolean {
  const { approvers, approverRoles = [], barred = [] } = terms;
  const asked = rolesAskedOf(terms, answerer);
  if (isAmong(barred, answerer.by)) return asked.includes(SELF);
  // If a rule that names no role wants more people than the roles bring, anyone may make up the number.
  const brings = (one: ApproverRole) => (one.role === SELF && terms.barred ? 0 : one.approvers);
  return asked.length > 0 || approverRoles.every((one) => brings(one) < approvers);
}

/** The same quorum with these yeses counted. Someone who is barred can still confirm their own call as `self`. */
export function withYeses<Asked extends Quorum>(quorum: Asked, yeses: Answerer[]): Asked {
  const joined = (names: string[], more: Answerer[]) =>
    [...names, ...more.map(({ by }) => by)].filter((name, index, all) => !isAmong(all.slice(0, index), name));
  const ofOthers = yeses.filter(({ by }) => !isAmong(quorum.barred ?? [], by));
  const holders = (role: string) =>
    (role === SELF ? yeses : ofOthers).filter((yes) => rolesAskedOf(quorum, yes).includes(role));
  return {
    ...quorum,
    approvedBy: joined(quorum.approvedBy, ofOthers),
    approverRoles: quorum.approverRoles?.map((one) => ({
      ...one,
      approvedBy: joined(one.approvedBy, holders(one.role)),
    })),
  };
}

export function quorumOf({ approvers, approverRoles, barred }: Terms, yeses: Answerer[]): Quorum {
  const roles = approverRoles?.map((one) => ({ ...one, approvedBy: [] }));
  return withYeses({ approvers, approvedBy: [], approverRoles: roles, barred }, yeses);
}

const partsOf = (quorum: Quorum) => [quorum, ...(quorum.approverRoles ?? [])];

export function isReached(quorum: Quorum): boolean {
  return partsOf(quorum).every(({ approvers, approvedBy }) => approvedBy.length >= approvers);
}

/** Whether this person's yes counts, and has not been counted already in every role that they now bring. */
export function adds(quorum: Quorum, answerer: Answerer): boolean {
  const size = (one: Quorum) => partsOf(one).flatMap(({ approvedBy }) => approvedBy).length;
  return counts(quorum, answerer) && size(withYeses(quorum, [answerer])) > size(quorum);
}
