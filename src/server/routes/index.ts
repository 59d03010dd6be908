import type { Route } from "../http/route.ts";
import { approvalRoutes } from "./approvals.ts";
import { auditRoutes } from "./audit.ts";
import { catalogueRoutes } from "./catalogue.ts";
import { chatRoutes } from "./chat.ts";
import { connectionRoutes } from "./connections.ts";
import { elicitationRoutes } from "./elicitations.ts";
import { eventsRoute } from "./events.ts";
import { jobRoutes } from "./jobs.ts";
import { keyRoutes } from "./keys.ts";
import { meRoute } from "./me.ts";
import { questionRoute } from "./questions.ts";
import { quotaRoute } from "./quota.ts";
import { reportRoutes } from "./reports.ts";
import { runRoutes } from "./runs.ts";
import { sessionRoutes } from "./sessions.ts";
import { shareRoutes } from "./shares.ts";
import { stopRoutes } from "./stops.ts";
import { listToolsRoute } from "./tools.ts";
import { discardUndeliveredRoute } from "./undelivered.ts";

export const ROUTES: Route[] = [
  ...runRoutes,
  ...sessionRoutes,
  ...shareRoutes,
  eventsRoute,
  ...chatRoutes,
  ...approvalRoutes,
  questionRoute,
  ...elicitationRoutes,
  ...jobRoutes,
  ...connectionRoutes,
  discardUndeliveredRoute,
  ...reportRoutes,
  quotaRoute,
  ...auditRoutes,
  meRoute,
  ...keyRoutes,
  ...stopRoutes,
  listToolsRoute,
  ...catalogueRoutes,
];
