import { route } from "../http/route.ts";

export const meRoute = route({
  name: "getMe",
  method: "GET",
  path: "/me",
  summary: "Who the caller is, and what they may choose for a run",
  returns: "Me",
  isUrgent: true,
  async handle({ caller: { key, user, roles }, tenant, principal }) {
    const { model = null, mode } = tenant.defaults;
    const choices = {
      model,
      models: tenant.models.names,
      mode,
      modes: tenant.modes,
      hasWorkspaces: tenant.workspaces.areOffered,
      workspaces: await tenant.workspaces.namesFor(principal),
    };
    return { tenant: tenant.name, user, roles, key: key?.id ?? null, ...choices };
  },
});
