import { digest } from "../digest.ts";
import type { Facts } from "./records.ts";

/** The name by which an answer says which question it is to. A call that asks again gets a new one, whatever it asks. */
export function questionId({ subject, earlier }: Pick<Facts<"approval.requested">, "subject" | "earlier">): string {
  return (earlier ? digest(`${subject} ${earlier}`) : subject).slice(0, 8);
}
