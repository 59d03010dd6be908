import { readFileSync } from "node:fs";
import { expect, it, onTestFinished } from "vitest";
import { openServerStorage } from "../../src/server/control/storage.ts";
import { onBothStores } from "./harness.ts";

const started = (user?: string) => JSON.stringify({ facts: { principal: { user } } });

onBothStores("owners", (fresh) => {
  it("gives a session of format 1 to the user of its first run, and a workspace to those who worked there", async () => {
    const database = await fresh();
    const session = (id: string, root: string, ...envelopes: string[]) => [
      `INSERT INTO legato_sessions VALUES ('old', '${id}', 'w', '${root}', 1, 1, 0, NULL, 0, NULL, 0);`,
      ...envelopes.map(
        (text, at) =>
          `INSERT INTO legato_records VALUES ('old', '${id}', ${at + 1}, 'run.started', NULL, 'h', '${text}');`,
      ),
    ];
    await database.script(readFileSync(new URL(`fixtures/format-1.${database.kind}.sql`, import.meta.url), "utf8"));
    const rows = [
      session("taken-over", "/srv/old/default", started("ada"), started("root")),
      session("odd-name", "/srv/old/default", started("b\0o")),
      session("nobody", "/srv/old/open", started(), started("ada")),
      session("damaged", "/srv/old/open", "{"),
      session("local", "/home/ada/site", started("ada")),
      session("queued", "/srv/old/books"),
      `INSERT INTO legato_jobs VALUES ('old', 'queued', 1, 'active', 1, 0, NULL, NULL, NULL, '{"principal":{"user":"cy"}}');`,
      Array.from({ length: 600 }, (_, index) => session(`many-${index}`, "/elsewhere", started("di"))),
    ];
    await database.script(rows.flat(2).join("\n"));

    // The library opens it first, and knows nothing of the server's tables.
    const store = database.open();
    expect(await store.findSession({ tenant: "old", session: "taken-over" })).toMatchObject({ owner: "ada" });
    const server = openServerStorage(database.kind === "sqlite" ? { path: database.target } : { url: database.target });
    onTestFinished(() => server.store.close());
    await server.database.all("SELECT id FROM legato_keys");
    const all = await store.listSessions({ tenant: "old" });
    const owners = Object.fromEntries(all.map(({ session, owner = null }) => [session, owner]));
    expect(owners).toMatchObject({
      "taken-over": "ada",
      "odd-name": "b\0o",
      nobody: null,
      damaged: null,
      queued: "cy",
    });
    expect(await store.listSessions({ tenant: "old", user: "di" })).toHaveLength(600);
    const workspaces = await database.all<{ name: string; users: string }>(
      "SELECT name, users FROM legato_workspaces ORDER BY name",
    );
    expect(workspaces.map(({ name, users }) => [name, JSON.parse(users).sort()])).toEqual([
      ["books", ["cy"]],
      ["default", ["ada", "b\0o"]],
    ]);

    const shares = [{ access: "read" as const, user: "eve" }];
    await store.updateSharing({ tenant: "old", session: "local" }, (before) => ({ ...before, shares }));
    expect(await store.listSessions({ tenant: "old", user: "eve" })).toMatchObject([
      { session: "local", sharing: { shares } },
    ]);
  });
});
