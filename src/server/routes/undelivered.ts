import { MESSAGE_ID } from "../../chat/request.ts";
import { route } from "../http/route.ts";
import { Refusal } from "../refusal.ts";
import { ownSession } from "./access.ts";

export const discardUndeliveredRoute = route({
  name: "discardUndelivered",
  method: "DELETE",
  path: "/sessions/{session}/undelivered/{message}",
  summary: "Discard a message of your own that never reached the model",
  roles: ["member"],
  returns: "Ok",
  async handle(call) {
    const { control, caller, params } = call;
    const { info } = await ownSession(call);
    const author = caller.roles.includes("admin") ? undefined : caller.user;
    const { message = "" } = params;
    if (MESSAGE_ID.test(message) && (await control.undelivered.discard(info, message, author)))
      return { ok: true } as const;
    throw new Refusal("not-found", "You have no such undelivered message.");
  },
});
