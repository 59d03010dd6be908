import { readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { z } from "zod";
import { defineTool, sqliteStore } from "../../src/index.ts";
import { harness, temporaryFolder } from "../support/harness.ts";

const email = (to: string, attributes = "", body = "Hello.") =>
  `<act:send_email to="${to}" subject="Hi" ${attributes}>\n${body}\n</act:send_email>\n`;

/** One tool under one of the shipped policies. Each of `calls` is a task of its own. */
async function app(name: string, calls: string[], options = {}) {
  const sent = [];
  const sendEmail = defineTool({
    name: "send_email",
    description: "Send an email.",
    body: ["body"],
    inputSchema: z.object({
      to: z.string(),
      subject: z.string(),
      body: z.string(),
      amount: z.number().optional(),
      diagnosis: z.string().optional(),
      patient: z.object({ name: z.string() }).optional(),
    }),
    async execute(message) {
      sent.push(message);
      return { output: "Sent." };
    },
  });
  const policy = { from: [join(import.meta.dirname, `../../examples/policies/${name}.yaml`)] };
  const world = await harness(
    calls.flatMap((call) => [call, "Done."]),
    { workspace: undefined, flow: "text", tools: [sendEmail], policy, ...options },
  );
  return { ...world, sent, send: async (runOptions = {}) => (await world.run("Send it.", runOptions)).outcomes[0] };
}

test("personal: each user confirms once", async () => {
  const asked = [];
  const onApproval = ({ principal }) => asked.push(principal.user) && { decision: "allow", scope: "always" };
  const { send, sent } = await app(
    "personal",
    ["a", "b", "c"].map((name) => email(`${name}@example.com`)),
    { onApproval },
  );
  for (const user of ["u1", "u1", "u2"]) await send({ principal: { user } });
  expect([asked, sent.length]).toEqual([["u1", "u2"], 3]);
});

test("support: only the customer on the ticket is written to", async () => {
  const { send, sent, told } = await app("support", [email("other@example.com"), email("customer@example.com")]);
  const agent = { principal: { roles: ["support"] }, context: { ticket: { customer: "customer@example.com" } } };
  expect([await send(agent), await send(agent)]).toEqual(["denied", "ok"]);
  expect(told(1)).toContain("Write only to the customer on this ticket.");
  expect(sent.map(({ to }) => to)).toEqual(["customer@example.com"]);
});

test("finance: two people approve, and the limit holds across sessions but not across tenants", async () => {
  const answers = ["u1", "u2", "u1", "no", "u1", "u2", "u1", "u2"];
  const onApproval = () => {
    const by = answers.shift();
    return by === "no" ? false : { decision: "allow", by };
  };
  const orders = [6000, 4000, 4001, 4000, 9000].map((amount) => email("bank@example.com", `amount="${amount}"`));
  const { send, sent } = await app("finance", orders, { onApproval });
  const outcomes = [];
  for (const tenant of ["t1", "t1", "t1", "t1", "t2"]) outcomes.push(await send({ principal: { tenant } }));
  expect(outcomes).toEqual(["ok", "denied", "denied", "ok", "ok"]);
  expect([sent.map(({ amount }) => amount), answers]).toEqual([[6000, 4000, 9000], []]);
});

test("health: clinical details are refused, and the patient is sent but not stored", async () => {
  const folder = temporaryFolder();
  const store = sqliteStore(folder.path("legato.db"));
  const calls = [
    email("patient-7@example.com", `patient='{"name":"Patient Seven"}'`, "See you on Monday."),
    email("patient-7@example.com", 'diagnosis="asthma"'),
    email("patient-7@example.com", "", "We have 000-12-3456 on file."),
  ];
  const { send, sent } = await app("health", calls, { store });
  const clinician = { principal: { roles: ["clinician"] } };
  expect([await send(clinician), await send(clinician), await send(clinician)]).toEqual(["ok", "denied", "denied"]);
  expect(sent).toMatchObject([
    { to: "patient-7@example.com", patient: { name: "Patient Seven" }, body: "See you on Monday.\n" },
  ]);
  await store.close();
  const stored = folder
    .list()
    .map((name) => readFileSync(folder.path(name), "latin1"))
    .join();
  expect(stored).toContain("Send it.");
  expect(stored.match(/patient-7@|Patient Seven|on Monday|asthma|000-12-3456/g)).toBeNull();
});
