import { randomBytes } from "node:crypto";
import { open, readFile, rename, rm, stat } from "node:fs/promises";
import { digest } from "../core/digest.ts";
import { LegatoError, messageOf } from "../core/errors.ts";
import { foldRecords } from "../core/journal/journal.ts";
import type { JournalRecord, RecordType } from "../core/journal/records.ts";
import { isObject, parseObject } from "../core/json.ts";
import { findSession } from "../core/session/hold.ts";
import type { SessionInfo, SessionKey, Store, StoredRecord } from "../core/store.ts";
import { oneLine } from "../core/text.ts";
import type { Blobs } from "../core/workspace.ts";
import { codeOf } from "../system/errors.ts";
import { plainText } from "../workspace/input-files.ts";

const FORMAT = "legato-session";
const VERSION = 1;
const LARGEST_MEGABYTES = 256;
const LARGEST_BYTES = LARGEST_MEGABYTES * 1024 * 1024;

/** A record as a store or an export holds it. */
export type Stored<Type extends RecordType = RecordType> = JournalRecord<Type> & { seq: number; time: number };

/** One whole session, from a store or from a file. */
export interface Recording {
  info: SessionInfo;
  records: StoredRecord[];
  blob(hash: string): Promise<Uint8Array | undefined>;
  /** A sub-agent's session, if it is at hand. A file holds none. */
  child?(session: string): Promise<Recording | undefined>;
}

export async function recordingOf(store: Store, key: SessionKey): Promise<Recording> {
  const found = await findSession(store, key);
  const records = await store.read(key);
  return {
    info: { ...found, seq: records.length },
    records,
    blob: (hash) => store.readBlob(key.tenant, hash),
    async child(session) {
      const info = await store.findSession({ tenant: key.tenant, session });
      return info && recordingOf(store, info);
    },
  };
}

/** Writes JSON Lines: a header, the records, then the blobs that they name. The file appears whole or not at all. */
export async function writeRecording({ info, records, blob }: Recording, path: string) {
  const written = { records: records.length, blobs: 0, bytes: 0 };
  const temporary = `${path}.${randomBytes(4).toString("hex")}.tmp`;
  try {
    const file = await open(temporary, "wx", 0o600);
    const write = async (values: object[]) => {
      const text = values.map((value) => `${JSON.stringify(value)}\n`).join("");
      written.bytes += Buffer.byteLength(text);
      if (written.bytes > LARGEST_BYTES) {
        const remedy = "Replay it from its store instead.";
        throw new LegatoError(
          "usage",
          `Session ${info.session} is over the limit of ${LARGEST_MEGABYTES} MB for an export. ${remedy}`,
        );
      }
      await file.writeFile(text);
    };
    try {
      await write([{ format: FORMAT, version: VERSION, info }]);
      for (let at = 0; at < records.length; at += 100) await write(records.slice(at, at + 100));
      for (const hash of hashesIn(records)) {
        const bytes = await blob(hash);
        if (!bytes) continue;
        await write([{ blob: hash, base64: Buffer.from(bytes).toString("base64") }]);
        written.blobs++;
      }
      await write([{ end: { records: written.records, blobs: written.blobs } }]);
    } finally {
      await file.close();
    }
    await rename(temporary, path);
    return written;
  } catch (error) {
    await rm(temporary, { force: true }).catch(() => {});
    if (error instanceof LegatoError) throw error;
    throw new LegatoError(
      "usage",
      `${path} cannot be written (${codeOf(error) ?? messageOf(error)}). Name another file.`,
    );
  }
}

/** Checks the file's form, order, completeness and blobs. Whether its records agree with each other is for replay. */
export async function readRecording(path: string): Promise<Recording> {
  const refuse = (problem: string) => new LegatoError("usage", `${path}${problem}. Export the session again.`);
  const [first = "", ...lines] = (await textOf(path)).split("\n");
  const header: Record<string, unknown> | undefined = parseObject(first);
  if (header?.format !== FORMAT)
    throw new LegatoError("usage", `${path} is not an exported session. \`legato export <session>\` makes one.`);
  if (header.version !== VERSION) {
    const version = oneLine(String(header.version), 20);
    throw new LegatoError(
      "usage",
      `${path} is in export format ${version}, and this Legato reads ${VERSION}. Upgrade Legato.`,
    );
  }
  if (!isInfo(header.info)) throw refuse(":1: the header does not describe a session");

  const records: StoredRecord[] = [];
  const blobs: Blobs = new Map();
  let end: unknown;
  for (const [index, text] of lines.entries()) {
    if (text.trim() === "") continue;
    const line: Record<string, unknown> | undefined = parseObject(text);
    const place = `:${index + 2}:`;
    if (!line) throw refuse(`${place} the line is not a JSON object`);
    if (end) throw refuse(`${place} there is more after the end of the session`);
    if ("end" in line) end = line.end;
    else if (typeof line.blob === "string") {
      const bytes = Buffer.from(String(line.base64), "base64");
      if (digest(bytes) !== line.blob) throw refuse(`${place} the blob does not match its hash`);
      blobs.set(line.blob, bytes);
    } else if (!isRecord(line)) throw refuse(`${place} the line is neither a record nor a blob`);
    else if (line.seq !== records.length + 1) throw refuse(`${place} record ${records.length + 1} should come here`);
    else records.push(line);
  }
  if (!isObject(end) || end.records !== records.length || end.blobs !== blobs.size) throw refuse(" is incomplete");
  try {
    foldRecords(records);
  } catch (error) {
    throw refuse(` holds records that do not make a session (${oneLine(messageOf(error), 100)})`);
  }
  return { info: header.info, records, blob: async (hash) => blobs.get(hash) };
}

async function textOf(path: string): Promise<string> {
  let problem: string;
  try {
    const found = await stat(path);
    if (found.isFile() && found.size <= LARGEST_BYTES) return plainText(await readFile(path), path);
    problem = found.isFile() ? `is over the limit of ${LARGEST_MEGABYTES} MB` : "is not a regular file";
  } catch (error) {
    if (error instanceof LegatoError) throw error;
    problem = codeOf(error) === "ENOENT" ? "does not exist" : `cannot be read (${codeOf(error)})`;
  }
  throw new LegatoError("usage", `${path} ${problem}. Name a file that \`legato export\` wrote.`);
}

function isInfo(info: unknown): info is SessionInfo {
  if (!isObject(info) || typeof info.tenant !== "string" || typeof info.session !== "string") return false;
  const { workspace, createdAt } = info;
  return (
    typeof createdAt === "number" && (workspace === null || (isObject(workspace) && typeof workspace.root === "string"))
  );
}

function isRecord(line: object): line is StoredRecord {
  const { type, time, actor, facts, content = {} } = line as Record<string, unknown>;
  return (
    typeof type === "string" &&
    typeof time === "number" &&
    typeof actor === "string" &&
    isObject(facts) &&
    isObject(content)
  );
}

/** The snapshots and artifacts that the records' facts name. */
function hashesIn(records: StoredRecord[]): Set<string> {
  const hashes = new Set<string>();
  const collect = (key: string, value: unknown) => {
    if ((key === "hash" || key === "artifact") && typeof value === "string") hashes.add(value);
    return value;
  };
  for (const { facts } of records) JSON.stringify(facts, collect);
  return hashes;
}
