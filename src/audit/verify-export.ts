import { digest } from "../core/digest.ts";
import { LegatoError } from "../core/errors.ts";
import { canonicalJson, isObject, parseObject } from "../core/json.ts";
import { TOMBSTONE } from "../core/store.ts";
import { argumentsIn, Entries, type Envelope, matches } from "./entries.ts";
import { EXPORT_VERSION, type ExportLine, OpenCalls } from "./export.ts";
import { formatHead, KeptHeads } from "./heads.ts";
import { countChain, emptyVerification, erasureOf, type Verification } from "./report.ts";
import type { VerifyOptions } from "./verify.ts";

type Line<Kind extends ExportLine["kind"]> = Extract<ExportLine, { kind: Kind }>;

/** Checks a JSON Lines export with no store, and stops at the first fault. `source` names it in errors. */
export async function verifyExport(
  lines: AsyncIterable<string> | Iterable<string>,
  source: string,
  options: VerifyOptions = {},
): Promise<Verification> {
  let check: ExportCheck | undefined;
  let number = 0;
  for await (const text of lines) {
    number++;
    if (text.trim() === "") continue;
    if (!check) check = new ExportCheck(headerIn(text, source), options);
    else if (!check.add(text, number)) break;
  }
  if (!check) throw notAnExport(source);
  return check.finish();
}

function headerIn(text: string, source: string): Line<"export"> {
  const line = parseObject(text) as ExportLine | undefined;
  if (line?.kind !== "export" || typeof line.tenant !== "string" || !isObject(line.filter)) throw notAnExport(source);
  if (line.version === EXPORT_VERSION) return line;
  throw new LegatoError("usage", `${source} was written by another version of Legato. Upgrade, to check it.`);
}

function notAnExport(source: string): LegatoError {
  const remedy = "Give a file from `legato audit export` without --heads or --format csv.";
  return new LegatoError("usage", `${source} does not start like a JSON Lines export. ${remedy}`);
}

interface Chain {
  entries: Entries;
  open: OpenCalls;
  last: Envelope;
  hash: string;
  /** What the lines have claimed or implied. Whether it is true shows only at the head. */
  claims: Set<"erased" | "whole">;
}

class ExportCheck {
  private readonly report = emptyVerification();
  private readonly kept: KeptHeads;
  private readonly seen = new Set<string>();
  private chain: Chain | undefined;
  private state: "open" | "ended" | "broken" = "open";

  constructor(
    private readonly header: Line<"export">,
    private readonly options: VerifyOptions,
  ) {
    this.kept = new KeptHeads(options.against, header.tenant, options.session);
  }

  /** False once there is no point in going on. */
  add(text: string, number: number): boolean {
    const place = { session: this.chain?.last.session ?? null, seq: this.chain ? this.chain.last.seq + 1 : null };
    let fault: string | undefined;
    try {
      fault = this.faultIn(JSON.parse(text));
    } catch {
      fault = "it is not a line of an export";
    }
    if (fault === undefined) return true;
    this.state = "broken";
    this.report.problems.push({ ...place, fault: "altered", message: `line ${number}: ${fault}` });
    return false;
  }

  finish(): Verification {
    const { session } = this.options;
    let { problems } = this.report;
    if (this.state === "open")
      problems.push({ session: null, seq: null, fault: "missing", message: "the export is cut short" });
    if (this.state === "ended") problems = [...problems, ...this.kept.absent()];
    if (problems.length === 0 && session !== undefined && !this.seen.has(session))
      throw new LegatoError("unknown-session", `The export has no session ${session}. Leave it out to check the rest.`);
    return { ...this.report, ok: problems.length === 0, problems };
  }

  private faultIn(line: ExportLine): string | undefined {
    if (this.state === "ended") return "it comes after the export's end";
    switch (line.kind) {
      case "record":
      case "link":
        return this.faultInRecord(line);
      case "head":
        return this.faultInHead(line);
      case "problem":
        return `session ${line.session} was damaged when it was exported: ${line.message}`;
      case "end":
        this.state = "ended";
        if (this.chain) return "the head before it is missing";
        return line.sessions === this.seen.size ? undefined : "a session was added or removed";
      default:
        return "it is not a line of an export";
    }
  }

  private faultInRecord(line: Line<"record" | "link">): string | undefined {
    if (digest(line.envelope) !== line.hash) return "the record was altered";
    const envelope: Envelope = JSON.parse(line.envelope);
    const { tenant, session, seq, prev } = envelope;
    const before = this.chain;
    const follows = before ? session === before.last.session : !this.seen.has(session);
    if (!follows || tenant !== this.header.tenant || seq !== (before?.last.seq ?? 0) + 1)
      return `record ${seq} of session ${session} is out of place, or one before it is missing`;
    if (prev !== (before?.hash ?? null)) return `record ${seq} or the one before it was altered`;
    const start = before ?? { entries: new Entries(), open: new OpenCalls(), claims: new Set<never>() };
    const chain: Chain = { ...start, last: envelope, hash: line.hash };
    this.chain = chain;
    this.report.records++;
    this.report.problems.push(...this.kept.compare(session, { seq, hash: line.hash }));

    const { entry, sources } = chain.entries.next(envelope);
    if (matches(entry, this.header.filter) !== (line.kind === "record"))
      return `record ${seq} is on the wrong side of the export's filter`;
    if (line.kind === "record") {
      const { kind, arguments: shown, erased, hash, envelope: _, contents, ...fields } = line;
      if (canonicalJson(fields) !== canonicalJson(entry)) return `the fields of record ${seq} differ from the chain`;
      for (const text of contents) {
        if (!sources.includes(digest(text))) return `the content of record ${seq} was altered`;
        chain.open.add(entry, digest(text), text);
      }
      const derived = argumentsIn(sources.map((source) => chain.open.get(entry, source)));
      if (canonicalJson(shown) !== canonicalJson(derived)) return `the arguments of record ${seq} were altered`;
      if (entry.type !== TOMBSTONE) chain.claims.add(erased ? "erased" : "whole");
      else if (erased) return `the fields of record ${seq} differ from the chain`;
      if (sources.length > 0 && derived === null) chain.claims.add("erased");
    }
    chain.open.forgetIfSettled(entry);
    return undefined;
  }

  private faultInHead(line: Line<"head">): string | undefined {
    if (!this.chain) return "it is a head with no records";
    const { last, hash, claims } = this.chain;
    const { tenant, session, seq } = last;
    const head = { tenant, session, seq, hash };
    if (canonicalJson(line) !== canonicalJson({ kind: "head", ...head, head: formatHead(head) }))
      return `the head is not record ${seq}, which is the last before it`;
    const isErased = last.type === TOMBSTONE;
    if (claims.has(isErased ? "whole" : "erased"))
      return isErased
        ? "a record before the tombstone is not marked as erased"
        : "content is missing with no tombstone";
    if (isErased) this.report.erased.push(erasureOf(session, last));
    this.chain = undefined;
    this.seen.add(session);
    countChain(this.report, session);
    if (this.kept.has(session)) this.report.anchored++;
    this.report.problems.push(...this.kept.close(session, seq));
    return undefined;
  }
}
