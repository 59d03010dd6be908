import type { Route } from "../http/route.ts";
import { adminRoutes } from "./admin.ts";
import { approvalRoutes } from "./approvals.ts";
import { auditRoutes } from "./audit.ts";
import { eventsRoute } from "./events.ts";
import { insightRoutes } from "./insight.ts";
import { runRoutes } from "./runs.ts";
import { sessionRoutes } from "./sessions.ts";
import { shareRoutes } from "./shares.ts";

export const ROUTES: Route[] = [
  ...runRoutes,
  ...sessionRoutes,
  ...shareRoutes,
  eventsRoute,
  ...approvalRoutes,
  ...insightRoutes,
  ...auditRoutes,
  ...adminRoutes,
];
