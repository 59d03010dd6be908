import { describe, expect, test } from "vitest";
import { plainServer, tool } from "../mcp/support.ts";
import { noTmux, terminal } from "./tmux.ts";

describe.skipIf(noTmux)("in a real terminal", () => {
  test("commands come from Markdown files and skills, and an unknown one is refused", async () => {
    const files = {
      ".claude/commands/git/fix.md":
        "---\ndescription: Fix an issue\nargument-hint: [number]\n---\nFix $1. !`touch ran`",
      ".legato/commands/empty.md": "",
      ".legato/commands/open.md": "---\ndescription: Never closed\nDo it.",
      ".legato/commands/ruled.md": "---\nA rule, and then prose.",
      ".claude/skills/ship/SKILL.md": "---\ndescription: Ship it\ndisable-model-invocation: true\n---\nTag, then push.",
    };
    const t = await terminal(["Fixed.", "Shipped.", "Written."], { files });
    await t.send(`legato ${t.model}`);
    await t.idle();
    await t.type("/gi");
    await t.see(/\/git:fix +\[number\] · Fix an issue/);
    await t.keys("Tab");
    await t.send("42");
    await t.idle("Fixed");
    await t.send("/deploy to staging");
    await t.idle("There is no command /deploy");
    await t.send("/open");
    const refused = (await t.idle("There is no command /open")).replace(/\s+/g, " ");
    expect(refused).toMatch(/open\.md is left out.{1,12}its front matter is never closed/);
    expect(refused).not.toContain("ruled.md");
    await t.send("/ship v2");
    await t.idle("Shipped");
    await t.send("/init");
    expect((await t.idle("Written")).match(/empty\.md\s+is\s+left\s+out/g)).toHaveLength(1);
    const text = t.provider.requests.map((request) => request.text).join("\n");
    expect(text).toMatch(/Fix 42\. !`touch ran`[\s\S]*Tag, then push\.\n\nArguments: v2[\s\S]*Write AGENTS\.md/);
    expect([text.includes("staging"), t.has("ran")]).toEqual([false, false]);
  });

  test("/mcp shows each server's state and tools", async () => {
    const mcpServers = { notes: plainServer({ tools: [tool("find"), tool("add")] }), gone: { command: "false" } };
    const t = await terminal([], { files: { "servers.json": JSON.stringify({ mcpServers }) } });
    await t.send(`legato ${t.model} --mcp-config servers.json`);
    await t.idle();
    await t.send("/mcp");
    await t.idle(
      "✓ notes stdio · connected, 2 tools\\s+add, find\\s+not sandboxed: it runs with all your rights\\s+✗ gone stdio",
    );
  });

  test("/mcp shows the servers that the chat has, and says which were added or removed since it started", async () => {
    const naming = (name: string) =>
      JSON.stringify({ mcpServers: { [name]: plainServer({ tools: [tool("find_by_a_rather_long_name")] }) } });
    const t = await terminal([], { files: { "servers.json": naming("notes") } });
    await t.send(`legato ${t.model} --mcp-config servers.json`);
    await t.idle();
    t.put("servers.json", naming("mail"));
    const changed = "since this chat started: notes, mail\\.";
    await t.send("/mcp");
    expect(await t.idle(`${changed}.*✓ notes stdio · connected`)).not.toContain("mail stdio");
    await t.send("/tools");
    await t.idle(`mcp__mail__find_by_a_rather_long_name +mcp +critical\\n.*${changed}`);
  });

  test("the editor, the history search, /copy and the bell", async () => {
    const t = await terminal(["**One**", "Two."], {
      files: { "edit.sh": 'read more; [ "$more" != fail ] && echo "$more" >> "$1"' },
      env: { VISUAL: "echo editing; sh edit.sh", EDITOR: "false", LEGATO_NOTIFY_AFTER: "0" },
    });
    await t.tmux("set", "-g", "set-clipboard", "on");
    await t.send(`legato ${t.model}`);
    await t.idle();
    await t.type("first line");
    await t.keys("C-g");
    await t.see("editing");
    await t.send("second line");
    await t.see(/› first line\n {2}second line/);
    await t.keys("Enter");
    await t.idle("One");
    await t.eventually(async () => expect(await t.format("window_bell_flag")).toBe("1"));
    await t.send("/copy");
    await t.idle("clipboard");
    expect(await t.tmux("show-buffer")).toBe("**One**");

    await t.keys("C-r");
    await t.type("second");
    await t.see("1 of 2");
    await t.keys("Enter", "C-g");
    await t.see(/editing[\s\S]*editing/);
    await t.send("fail");
    await t.see(/Nothing was taken[\s\S]*exit code 1[\s\S]*─\n› first line\n {2}second line/);
  });
});
