import { readFileSync, rmSync } from "node:fs";
import { join } from "node:path";
import { digest } from "../../core/digest.ts";
import { attempt } from "../../system/errors.ts";
import { isFile } from "../../system/paths.ts";
import { writePrivately } from "../../system/state-folder.ts";
import { type Listing, standingOf } from "./server-json.ts";

/**
 * The versions that one registry was last seen to have deleted, which is how it takes malware down. A run does not ask
 * the registry, so what any command has learnt is kept for it here.
 */
export class DeletedVersions {
  constructor(
    private readonly stateFolder: string,
    private readonly registry: string,
  ) {}

  /** A registry may also restore a version. */
  learnFrom(listing: Listing): void {
    const file = this.fileOf(listing.name, listing.version);
    if (listing.status === "deleted") writePrivately(file, standingOf(listing));
    else attempt(() => rmSync(file, { force: true }));
  }

  /** What the registry said. Nothing unless the version is known to be deleted. */
  reasonFor(name: string, version: string): string | undefined {
    const file = this.fileOf(name, version);
    return isFile(file) ? readFileSync(file, "utf8") : undefined;
  }

  private fileOf(name: string, version: string): string {
    return join(this.stateFolder, "tools", "deleted", digest(JSON.stringify([this.registry, name, version])));
  }
}
