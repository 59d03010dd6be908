import type { LockEntry } from "./entry.ts";
import type { Installer, InstallerOptions } from "./installer.ts";

/** Loaded on first use, so that a project pays only for the kinds that it has. */
export async function installerOf(kind: LockEntry["kind"], options: InstallerOptions): Promise<Installer> {
  switch (kind) {
    case "pack":
      return (await import("../packs/installer.ts")).packInstaller(options);
    case "registry":
      return (await import("../mcp-registry/installer.ts")).registryInstaller(options);
    case "openapi":
      return (await import("../openapi/installer.ts")).openApiInstaller(options);
  }
}
