/** The roles to which Legato gives a meaning. Any other is the tenant's own, and means what its rules say. */
export const BUILT_IN_ROLES = ["admin", "member", "approver", "auditor"] as const;
export type BuiltInRole = (typeof BUILT_IN_ROLES)[number];

export const MOST_ROLES = 50;

const ROLE_NAME = /^[\p{L}\p{N}][\p{L}\p{M}\p{N}_.:-]{0,63}$/u;

export function isBuiltInRole(name: string): name is BuiltInRole {
  return BUILT_IN_ROLES.some((role) => role === name);
}

/** What is wrong with a role's name, to follow that name in a sentence. */
export function roleProblem(name: string): string | undefined {
  if (!ROLE_NAME.test(name)) return "cannot name a role. Use up to 64 letters, digits and _ . : -";
  const lower = name.toLowerCase();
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
}

/** Those of `held` that a question asks for. */
export function rolesAskedFor({ approverRoles = [] }: { approverRoles?: ApproverRole[] }, held: unknown): string[] {
  return approverRoles.flatMap(({ role }) => (Array.isArray(held) && held.includes(role) ? role : []));
}

/** Whether someone with these roles can bring the question nearer to a yes. */
export function rolesSuffice(question: { approvers: number; approverRoles?: ApproverRole[] }, held: unknown): boolean {
  // If a rule that names no role wants more people than any role does, anyone may make up the number.
  const hasOpenSeat = (question.approverRoles ?? []).every(({ approvers }) => approvers < question.approvers);
  return hasOpenSeat || rolesAskedFor(question, held).length > 0;
}

/** Whether yeses that satisfy `met` also satisfy `wanted`. */
export function rolesCover(met: ApproverRole[] = [], wanted: ApproverRole[] = []): boolean {
  return wanted.every(({ role, approvers }) => met.some((one) => one.role === role && one.approvers >= approvers));
}

/** As in "someone with the role finance, and 2 people with the role legal". */
export function holdersOf(roles: ApproverRole[]): string {
  return roles
    .map(({ role, approvers }) => `${approvers > 1 ? `${approvers} people` : "someone"} with the role ${role}`)
    .join(", and ");
}
