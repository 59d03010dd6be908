// How each real agent is pointed at the scripted provider, with its telemetry off, and how its model calls its tools.
import { join } from "node:path";

export const HOSTS = {
  codex: {
    package: "@openai/codex@0.177.4",
    program: (modules) => join(modules, ".bin/codex"),
    files: (url) => ({
      ".codex/config.toml": [
        'model = "scripted"\nmodel_provider = "scripted"\ncheck_for_update_on_startup = false\nweb_search = "disabled"',
        "[analytics]\nenabled = false\n[feedback]\nenabled = false",
        `[model_providers.scripted]\nname = "scripted"\nbase_url = "${url}"\nwire_api = "responses"\nenv_key = "DUMMY_KEY"`,
      ].join("\n"),
    }),
    env: () => ({ DUMMY_KEY: "dummy" }),
    // Nobody is here to trust the hook in /hooks. Legato's sandbox cannot start inside that of Codex.
    args: (confines) => [
      ...["exec", "--skip-git-repo-check", "--dangerously-bypass-hook-trust"],
      ...["--sandbox", confines ? "danger-full-access" : "workspace-write", "Go."],
    ],
    command: (cmd) => [{ call: "exec_command", args: { cmd } }],
    edit(path, from, to) {
      return this.command(
        `apply_patch <<'EOF'\n*** Begin Patch\n*** Update File: ${path}\n@@\n-${from}\n+${to}\n*** End Patch\nEOF`,
      );
    },
  },
  gemini: {
    package: "@google/gemini-cli@0.72.0",
    program: (modules) => join(modules, ".bin/gemini"),
    files: () => ({
      ".gemini/settings.json": JSON.stringify({
        security: { auth: { selectedType: "gemini-api-key" }, folderTrust: { enabled: false } },
        privacy: { usageStatisticsEnabled: false },
        telemetry: { enabled: false },
        general: { enableAutoUpdate: false },
      }),
    }),
    env: (url) => ({ GEMINI_API_KEY: "dummy", GOOGLE_GEMINI_BASE_URL: url }),
    args: () => ["--model", "gemini-2.5-flash", "--approval-mode", "yolo", "--prompt", "Go."],
    command: (command) => [{ call: "run_shell_command", args: { command } }],
    edit: (file_path, old_string, new_string) => [
      { call: "replace", args: { file_path, old_string, new_string, instruction: "Change it." } },
    ],
  },
  "claude-code": {
    package: "@anthropic-ai/claude-code@2.1.358",
    program: (modules) => join(modules, `@anthropic-ai/claude-code-linux-${process.arch}/claude`),
    files: () => ({}),
    env: (url) => ({
      ANTHROPIC_API_KEY: "dummy",
      ANTHROPIC_BASE_URL: url,
      CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC: "1",
    }),
    args: () => ["--print", "Go.", "--model", "claude-sonnet-4-6", "--allowedTools", "Bash,Read,Edit"],
    command: (command) => [{ call: "Bash", args: { command } }],
    edit: (file_path, old_string, new_string) => [
      { call: "Read", args: { file_path } },
      { call: "Edit", args: { file_path, old_string, new_string } },
    ],
  },
};
