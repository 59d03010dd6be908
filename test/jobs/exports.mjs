// A tool pack for the service of `service.ts`. Its tool gets the service's address as an argument.
const ask = async (url, body) => (await fetch(url, { method: "POST", body: JSON.stringify(body ?? {}) })).json();
const who = ({ principal, context, secrets }) => ({ user: principal.user, context, secrets, pid: process.pid });
const base = {
  description: "Export orders.",
  risk: "write",
  inputSchema: { type: "object", properties: { at: { type: "string" } } },
};

export default [
  {
    ...base,
    name: "export_polled",
    execute: async ({ at }) => ({ job: { at, ...(await ask(`${at}/start`)) }, message: "Queued." }),
    job: {
      pollEveryMs: 50,
      poll: ({ at, id }, context) => ask(`${at}/poll`, { id, ...who(context) }),
      cancel: ({ at, id }, context) => ask(`${at}/cancel`, { id, ...who(context) }),
    },
  },
  ...[
    ["export_called_back", undefined],
    ["export_in_a_hurry", 50],
  ].map(([name, deadlineMs]) => ({
    ...base,
    name,
    execute: async ({ at }, { callbackUrl }) => ({ job: await ask(`${at}/start`, { callbackUrl: callbackUrl() }) }),
    job: { deadlineMs, onCallback: (body) => body },
  })),
];
