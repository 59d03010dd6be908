import { once } from "node:events";
import { createServer } from "node:http";
import { expect, onTestFinished, test } from "vitest";
import { describeBubblewrap } from "../support/bubblewrap.ts";
import { eventually, shellOn } from "./shell.ts";

const serve = (port: number, host: string) =>
  `node -e 'http.createServer((request, response) => request.pipe(response)).listen(${port}, "${host}")'`;
const post = (address: string) =>
  `node -e 'fetch("http://${address}", { method: "POST", body: "echoed" }).then((r) => r.text()).then(console.log)'`;

async function listening() {
  const server = createServer((_, response) => response.end("the user's own")).listen(0, "127.0.0.1");
  await once(server, "listening");
  onTestFinished(() => void server.close());
  return { server, port: server.address().port };
}

/** Starts a job, and gives its port in the sandbox and on this machine. */
async function started(shell: ReturnType<typeof shellOn>, command: string) {
  const id = /job (c\d+)/.exec(await shell.output(command, { background: true }))[1];
  const listed = async () => (await shell.call("jobs", { id })).output;
  await eventually(listed).toContain("localhost:");
  const ports = [...(await listed()).matchAll(/localhost:(\d+)/g)].map(([, port]) => Number(port));
  return { id, port: ports[0], published: ports.at(-1) };
}

describeBubblewrap("a job's server", () => {
  test.each(["127.0.0.1", "0.0.0.0", "localhost"])(
    "on %s is reached by the next command and by the user, until it stops",
    async (host) => {
      const shell = shellOn();
      const { id, port, published } = await started(shell, serve(0, host));
      expect(await shell.output(post(`localhost:${port}`))).toBe("echoed\n");
      const body = "x".repeat(3_000_000);
      const ask = () =>
        fetch(`http://127.0.0.1:${published}`, { method: "POST", body }).then((answer) => answer.text());
      expect((await Promise.all([ask(), ask(), ask()])).map((text) => text === body)).toEqual([true, true, true]);

      await shell.call("jobs", { id, stop: true });
      await expect(ask()).rejects.toThrow();
      expect(await shell.output(post(`localhost:${port}`))).toMatch(/ECONNREFUSED[\s\S]*only this session's jobs/);
    },
  );

  test("is kept from other sessions, and opens no way to the user's own servers", async () => {
    const [shell, own] = [shellOn(), await listening()];
    const { port } = await started(shell, serve(0, "127.0.0.1"));
    expect((await shell.run(post(`127.0.0.1:${port}`), {}, { session: "other" })).output).toContain("ECONNREFUSED");
    expect(await shell.output(post(`127.0.0.1:${own.port}`))).toContain("ECONNREFUSED");
  });

  test("gets another port on the user's machine if its own is taken there", async () => {
    const [shell, own] = [shellOn(), await listening()];
    const { port, published } = await started(shell, serve(own.port, "127.0.0.1"));
    const ask = (at: number) =>
      fetch(`http://127.0.0.1:${at}`, { method: "POST", body: "echoed" }).then((r) => r.text());
    expect([port, await ask(published), await ask(own.port)]).toEqual([own.port, "echoed", "the user's own"]);
  });

  test("is reached without the proxy, and is alone in being published", async () => {
    const shell = shellOn({}, { boundaries: { listsHosts: true } });
    const { id, port } = await started(shell, serve(0, "127.0.0.1"));
    const second = await started(shell, serve(0, "127.0.0.1"));
    expect(await shell.output(`echo $NO_PROXY; ${post(`127.0.0.1:${second.port}`)}`)).toMatch(
      /127\.0\.0\.1[\s\S]*echoed\n/,
    );
    expect((await shell.call("jobs", { id })).output.match(/reach it at localhost:\d+/g)[0]).toContain(`:${port}`);
    expect((await shell.call("jobs", {})).output.match(/\[Commands/g)).toHaveLength(2);
  });

  test("makes a command that may have reached it unsafe to run again", async () => {
    const shell = shellOn();
    const isContained = () =>
      shell.tool("run_command").isContained({ command: post("localhost") }, { session: "s", principal: {} });
    expect(await isContained()).toBe(true);
    await started(shell, serve(0, "127.0.0.1"));
    expect(await isContained()).toBe(false);
  });
});
