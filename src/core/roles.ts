/** The roles to which Legato gives a meaning. Any other is the tenant's own, and means what its rules say. */
export const BUILT_IN_ROLES = ["admin", "member", "approver", "auditor"] as const;
export type BuiltInRole = (typeof BUILT_IN_ROLES)[number];

/** As an `approverRole`, the user whom the call acts for. Nobody can be given it. */
export const SELF = "self";

export const MOST_ROLES = 50;

const ROLE_NAME = /^[\p{L}\p{N}][\p{L}\p{M}\p{N}_.:-]{0,63}$/u;

export function isBuiltInRole(name: string): name is BuiltInRole {
  return BUILT_IN_ROLES.some((role) => role === name);
}

/** What is wrong with a role's name, to follow that name in a sentence. */
export function roleProblem(name: string): string | undefined {
  if (!ROLE_NAME.test(name)) return "cannot name a role. Use up to 64 letters, digits and _ . : -";
  const lower = name.toLowerCase();
  if (lower === SELF) return "is reserved for a call's own user, so nobody can be given it";
  return lower !== name && isBuiltInRole(lower) ? `is too like the built-in role ${lower}` : undefined;
}

/** Each once: the built-in ones first, and then the tenant's own as given. */
export function inRoleOrder(roles: string[]): string[] {
  return [...new Set([...BUILT_IN_ROLES.filter((role) => roles.includes(role)), ...roles])];
}

/** So many holders of this role must say yes. */
export interface ApproverRole {
  role: string;
  approvers: number;
  /** With the role `self`: the one person who has it. */
  user?: string;
}

/** Whether yeses that satisfy `met` also satisfy `wanted`. */
export function rolesCover(met: ApproverRole[] = [], wanted: ApproverRole[] = []): boolean {
  return wanted.every(({ role, approvers }) => met.some((one) => one.role === role && one.approvers >= approvers));
}

/** As in "someone with the role finance, and 2 people with the role legal". */
export function holdersOf(roles: ApproverRole[]): string {
  const holders = ({ role, approvers, user = "the run's user" }: ApproverRole) =>
    role === SELF ? user : `${approvers > 1 ? `${approvers} people` : "someone"} with the role ${role}`;
  return roles.map(holders).join(", and ");
}
